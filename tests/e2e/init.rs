//! The `init` command.

use std::fs;
use std::path::Path;

use anyhow::Result;
use testkit::{Finished, Sdk};

use crate::harness;
use crate::msbuild::workspace::{times, touched};

const HOOK: &str = "Directory.Build.targets";

fn init(folder: &Path, flags: &[&str]) -> Result<Finished> {
    testkit::run(harness::ilweave().arg("init").arg(folder).args(flags))
}

fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    Ok(fs::write(path, bytes)?)
}

/// A project that prints its folder's name, whether it has the targets, and the property `Own`.
fn write_project(folder: &Path) -> Result<()> {
    let name = folder.file_name().unwrap_or_default().display();
    let project = format!(
        r#"<Project>
            <Import Project="$(MSBuildToolsPath)/Microsoft.Common.targets" />
            <Target Name="Show"><Message Importance="high" Text="[{name} $(ILWeaveImported) $(Own)]" /></Target>
        </Project>"#
    );
    write(&folder.join("Show.fsproj"), project)
}

/// What MSBuild makes of every project under `root`.
fn show(root: &Path) -> Result<String> {
    let all = r#"<Project>
        <ItemGroup><Each Include="**/Show.fsproj" /></ItemGroup>
        <Target Name="All"><MSBuild Projects="@(Each)" Targets="Show" /></Target>
    </Project>"#;
    fs::write(root.join("all.proj"), all)?;
    testkit::run(Sdk::newest()?.dotnet().args(["msbuild", "-warnaserror"]).arg(root.join("all.proj")))?.success()
}

/// Files as editors save them, and the value that each gives to `Own`.
fn saved_files() -> Vec<(Vec<u8>, &'static str)> {
    let body = "<Project>\n\t<PropertyGroup><Own>é</Own></PropertyGroup>\n</Project>\n";
    let declared = |encoding: &str| format!("<?xml version=\"1.0\" encoding=\"{encoding}\"?>\n{body}");
    let wide = format!("\u{feff}{}<!-- 😀 \u{13c} -->", declared("utf-16").replace('\n', "\r\n"));
    let namespace = r#"<Project xmlns="http://schemas.microsoft.com/developer/msbuild/2003" Label="a>b">"#;
    let with_value = [
        body.into(),
        format!("\u{feff}{}", body.replace('\n', "\r\n")).into(),
        body.replace('\n', "\r").into(),
        body.replace(['\n', '\t'], "").into(),
        format!("<!-- </Project> -->{}<!-- </Project> -->", body.replace("<Project>", namespace)).into(),
        body.replace("</Project>", "<!-- <Import Project=\"ILWeave.targets\" /> --></Project\n>").into(),
        declared("iso-8859-1")
            .replace('é', "&#233;")
            .replace('\t', "<!-- é -->")
            .chars()
            .map(|letter| letter as u8)
            .collect(),
        wide.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        wide.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("\u{feff}{body}").chars().flat_map(|letter| u32::from(letter).to_le_bytes()).collect(),
    ];
    let empty =
        ["<Project />\n", "<Project/>", "<Project Label=\"a>b\" />", "<Project></Project>", "<Project>\n</Project>"];
    with_value.map(|bytes| (bytes, "é")).into_iter().chain(empty.map(|text| (text.into(), ""))).collect()
}

#[test]
fn an_existing_file_keeps_working_and_comes_back_byte_for_byte() -> Result<()> {
    let root = tempfile::tempdir()?;
    let folder = |number: usize| root.path().join(number.to_string());
    for (number, (bytes, _)) in saved_files().iter().enumerate() {
        let folder = folder(number);
        write(&folder.join(HOOK), bytes)?;
        write_project(&folder)?;
        init(&folder, &[])?.success()?;
        assert!(touched(&folder, || init(&folder, &[])?.success())?.is_empty(), "file {number}");
    }
    let shown = show(root.path())?;
    for (number, (bytes, own)) in saved_files().iter().enumerate() {
        assert!(shown.contains(&format!("[{number} true {own}]")), "file {number}: {shown}");
        init(&folder(number), &["--undo"])?.success()?;
        assert!(fs::read(folder(number).join(HOOK))? == *bytes, "file {number}");
        assert_eq!(times(&folder(number))?.len(), 2);
    }
    Ok(())
}

#[test]
fn a_new_file_hides_no_ancestor_and_is_hidden_by_no_descendant() -> Result<()> {
    let root = tempfile::tempdir()?;
    let own = |value: &str| format!("<Project><PropertyGroup><Own>{value}</Own></PropertyGroup></Project>");
    write(&root.path().join(HOOK), own("above"))?;
    let folder = root.path().join("first");
    write(&folder.join("src/hiding").join(HOOK), own("below"))?;
    let chaining = format!(r#"<Project><Import Project="../{HOOK}" /></Project>"#);
    write(&folder.join("chaining").join(HOOK), &chaining)?;
    ["plain", "src/hiding", "chaining", "twice"].iter().try_for_each(|name| write_project(&folder.join(name)))?;
    let before = times(&folder)?;
    init(&folder.join("twice"), &[])?.success()?;
    init(&folder, &[])?.success()?;
    assert_eq!(fs::read_to_string(folder.join("chaining").join(HOOK))?, chaining);

    // No absolute path can have been written if the folder works somewhere else.
    let moved = root.path().join("it's é 2");
    fs::rename(&folder, &moved)?;
    let shown = show(root.path())?;
    for line in ["[plain true above]", "[hiding true below]", "[chaining true above]", "[twice true above]"] {
        assert!(shown.contains(line), "{line}: {shown}");
    }
    fs::rename(&moved, &folder)?;

    // As a checkout on Windows leaves them.
    for file in [HOOK, "ILWeave.targets"].map(|name| folder.join(name)) {
        fs::write(&file, fs::read_to_string(&file)?.replace('\n', "\r\n"))?;
    }
    assert!(touched(&folder, || init(&folder, &[])?.success())?.is_empty());
    init(&folder, &["--undo"])?.success()?;
    init(&folder.join("twice"), &["--undo"])?.success()?;
    assert!(times(&folder)?.keys().eq(before.keys()));
    assert_eq!(fs::read_to_string(folder.join("src/hiding").join(HOOK))?, own("below"));
    Ok(())
}

#[test]
fn undoing_keeps_what_the_user_added_since() -> Result<()> {
    let root = tempfile::tempdir()?;
    let hook = root.path().join(HOOK);
    init(root.path(), &[])?.success()?;
    fs::write(&hook, fs::read_to_string(&hook)?.replace("</Project>", "<Target Name=\"Mine\" /></Project>"))?;
    init(root.path(), &["--undo"])?.success()?;
    let left = fs::read_to_string(&hook)?;
    assert!(left.contains("Mine") && left.contains("GetPathOfFileAbove") && !left.contains("ILWeave"), "{left}");
    assert!(init(root.path(), &["--undo"])?.success()?.contains("nothing to undo"));
    Ok(())
}

#[test]
fn a_file_that_cannot_be_used_is_named_and_nothing_is_written() -> Result<()> {
    let cases = [
        (HOOK, "", "is not an MSBuild file"),
        (HOOK, "<Project>\n<Unclosed></Project>", "line 2: "),
        (HOOK, "<Solution />", "root element"),
        (HOOK, &"<Project>".repeat(100_000), "is not an MSBuild file"),
        (HOOK, "<Project />", "read-only"),
        ("ILWeave.targets", "<Project />", "did not write this file"),
    ];
    for (name, text, cause) in cases {
        let root = tempfile::tempdir()?;
        let path = root.path().join(name);
        fs::write(&path, text)?;
        let mut permissions = path.metadata()?.permissions();
        permissions.set_readonly(cause == "read-only");
        fs::set_permissions(&path, permissions)?;
        let before = times(root.path())?;
        let refused = init(root.path(), &[])?;
        assert!(
            refused.status.code() == Some(2) && [name, cause].iter().all(|it| refused.stderr.contains(it)),
            "{refused}"
        );
        assert_eq!(times(root.path())?, before);
    }
    let refused = init(Path::new("no such folder"), &[])?;
    assert!(refused.status.code() == Some(2) && refused.stderr.contains("no such folder"), "{refused}");
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_link_stays_a_link() -> Result<()> {
    let root = tempfile::tempdir()?;
    fs::write(root.path().join("shared.targets"), "<Project />")?;
    std::os::unix::fs::symlink("shared.targets", root.path().join(HOOK))?;
    init(root.path(), &[])?.success()?;
    assert!(root.path().join(HOOK).is_symlink());
    assert!(fs::read_to_string(root.path().join("shared.targets"))?.contains("ILWeave.targets"));
    Ok(())
}
