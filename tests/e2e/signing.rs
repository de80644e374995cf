//! Strong names.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ilweave_rewriter::Outcome;
use tempfile::TempDir;
use testkit::{Program, Sdk};

use crate::harness::{rewrite, weave};
use crate::roundtrip::support::*;

struct Key {
    path: PathBuf,
    _folder: TempDir,
}

impl Key {
    fn new(bits: u32) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("key.snk");
        inspect("key", &[&path, &bits.to_string()])?;
        Ok(Self { path, _folder: folder })
    }

    fn option(&self) -> [&str; 2] {
        ["--key", text(&self.path)]
    }

    fn greeter(&self, flags: &[&str]) -> Result<Program> {
        let project = greeter(Sdk::newest()?).flag(format!("-keyfile:{}", self.path.display()));
        flags.iter().fold(project, |project, flag| project.flag(*flag)).build()
    }
}

fn sn_accepts(assembly: &Path) -> Result<bool> {
    Ok(testkit::run(testkit::mono::command("sn")?.arg("-vf").arg(assembly))?.status.success())
}

#[test]
fn a_signed_fsharp_program_is_signed_again() -> Result<()> {
    let key = Key::new(1024)?;
    let program = traces(Sdk::newest()?).flag(format!("--keyfile:{}", key.path.display())).build()?;
    require_refusal(&program.copy()?.dll(), &[], &["Traces.dll", "--key", "--public-sign"])?;

    let signed = weave(&program, &key.option())?;
    assert!(sn_accepts(&signed.after.dll())?);
    assert_eq!(facts(&signed.after.dll())?["checksum"], "right");
    signed.same_output(&[])?;
    assert!(contents(weave(&program, &key.option())?.after.dir())? == contents(signed.after.dir())?);
    assert_eq!(rewrite(&signed.after.dll(), &key.option())?.outcome, Outcome::AlreadyWoven);
    require_refusal(&signed.after.dll(), &["--public-sign"], &["other signing options"])?;

    let public = weave(&program, &["--public-sign"])?;
    let found = facts(&public.after.dll())?;
    assert_eq!((found["signature"].as_str(), found["flags"].as_str()), ("blank", "ILOnly, StrongNameSigned"));
    assert!(!sn_accepts(&public.after.dll())?);
    public.same_output(&[])?;
    require_refusal(&public.after.dll(), &key.option(), &["other signing options"])
}

#[test]
fn a_long_key_signs_a_64_bit_image() -> Result<()> {
    let key = Key::new(2048)?;
    let woven = weave(&key.greeter(&["-platform:x64"])?, &key.option())?;
    assert!(sn_accepts(&woven.after.dll())?);
    Ok(())
}

#[test]
fn blank_signatures_stay_as_they_are_until_a_key_is_given() -> Result<()> {
    let key = Key::new(1024)?;
    for (flag, flags) in [("-publicsign", "ILOnly, StrongNameSigned"), ("-delaysign", "ILOnly")] {
        let program = key.greeter(&[flag])?;
        for options in [&[][..], &["--public-sign"]] {
            let found = facts(&weave(&program, options)?.after.dll())?;
            assert_eq!((found["signature"].as_str(), found["flags"].as_str()), ("blank", flags));
        }
        assert!(sn_accepts(&weave(&program, &key.option())?.after.dll())?);
    }
    Ok(())
}

#[test]
fn an_unsigned_assembly_stays_unsigned() -> Result<()> {
    let (key, program) = (Key::new(1024)?, greeter(Sdk::newest()?).build()?);
    for (options, warnings) in [(&[][..], 0), (&["--public-sign"], 0), (&key.option(), 1)] {
        let woven = weave(&program, options)?;
        let found = facts(&woven.after.dll())?;
        assert_eq!((found["signature"].as_str(), found["flags"].as_str()), ("none", "ILOnly"));
        assert_eq!(woven.report.warnings.len(), warnings);
    }
    Ok(())
}

#[test]
fn an_unusable_key_is_refused() -> Result<()> {
    let (key, other) = (Key::new(1024)?, Key::new(1024)?);
    let program = key.greeter(&[])?.copy()?;
    require_refusal(&program.dll(), &other.option(), &["key.snk", "does not match"])?;

    let pair = fs::read(&key.path)?;
    let public_half = [&[6], &pair[1..8], b"RSA1", &pair[12..20 + 128]].concat();
    let mut wrong_exponent = pair.clone();
    wrong_exponent[pair.len() - 10] ^= 1;
    let cases = [
        (public_half, "only a public key"),
        (pair[..300].to_vec(), "not a strong-name key pair"),
        (wrong_exponent, "not a strong-name key pair"),
        (Vec::new(), "not a strong-name key pair"),
    ];
    for (bytes, cause) in cases {
        fs::write(&other.path, bytes)?;
        require_refusal(&program.dll(), &other.option(), &["key.snk", cause])?;
    }
    fs::remove_file(&other.path)?;
    require_refusal(&program.dll(), &other.option(), &["key.snk", "cannot read"])
}

#[test]
fn an_authenticode_signature_is_dropped_with_a_warning() -> Result<()> {
    let program = greeter(Sdk::newest()?).build()?.copy()?;
    let mut bytes = fs::read(program.dll())?;
    let (entry, end) = (directory_entry(&bytes, 4), bytes.len() as u32);
    bytes[entry..entry + 8].copy_from_slice(&[end.to_le_bytes(), 16u32.to_le_bytes()].concat());
    bytes.extend(b"\x10\0\0\0\0\x02\x02\0a signer");
    fs::write(program.dll(), bytes)?;
    assert_eq!(facts(&program.dll())?["authenticode"], "True");

    let printed = try_rewrite(&program.dll(), &[])?;
    assert!(printed.status.success() && printed.stderr.contains("Authenticode"), "{printed}");
    assert_eq!(facts(&program.dll())?["authenticode"], "False");
    assert!(!fs::read(program.dll())?.ends_with(b"a signer"));
    Ok(())
}
