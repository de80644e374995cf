//! What must be known of a file to decide whether and how it is woven.

use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::error::{ErrorKind, Result};
use crate::manifest::{is_reference_assembly, signature_key};
use crate::metadata::cursor::Cursor;
use crate::metadata::{Metadata, Table, Token, col, guid_text};
use crate::output;
use crate::pe::{Image, KeyPair, Marker, PublicKey, Signature};
use crate::weave::has_woven_code;

pub(super) struct Assembly {
    pub path: PathBuf,
    /// In lower case, as are the references.
    pub name: String,
    pub references: Vec<String>,
    /// As the compiler wrote it, before any weaving.
    pub original_mvid: String,
    pub marker: Option<Marker>,
    /// Also if another tool has dropped the marker.
    pub is_woven: bool,
    /// The F# compiler made it, and it has real bodies.
    pub is_fsharp: bool,
    pub is_fully_signed: bool,
    pub is_ready_to_run: bool,
    /// What its `AssemblyKeyFile` attribute names.
    pub key_file: Option<PathBuf>,
    public_key: Option<PublicKey>,
}

impl Assembly {
    pub fn read(path: &Path) -> Result<Self> {
        Self::describe(path, &read_image(path)?).map_err(|error| error.in_file(path))
    }

    /// `None` for a native file, and for a library that is neither woven nor F#, whose tables are then never decoded.
    pub fn read_if_relevant(path: &Path) -> Result<Option<Self>> {
        let bytes = output::read(path)?;
        let starts_as_image = bytes.starts_with(b"MZ");
        let image = match Image::parse(bytes) {
            Err(error) if !starts_as_image || error.kind() == ErrorKind::Refused => return Ok(None),
            image => image.map_err(|error| error.in_file(path))?,
        };
        let may_be_fsharp = memmem::find(image.metadata(), b"FSharp").is_some();
        let is_relevant =
            may_be_fsharp || image.entry_point() != 0 || image.original_mvid().is_ok_and(|it| it.is_some());
        is_relevant.then(|| Self::describe(path, &image).map_err(|error| error.in_file(path))).transpose()
    }

    fn describe(path: &Path, image: &Image) -> Result<Self> {
        let metadata = &Metadata::read_with(image.metadata(), false)?;
        let references = metadata.rows(Table::AssemblyRef).map(|row| metadata.string(col::assembly_ref::NAME, row));
        let has_strong_name = !metadata.blob(col::assembly::PUBLIC_KEY, 1).is_empty();
        Ok(Self {
            path: path.to_owned(),
            name: metadata.string(col::assembly::NAME, 1).to_lowercase(),
            references: references.map(str::to_lowercase).collect(),
            original_mvid: guid_text(&image.original_mvid()?.unwrap_or(metadata.mvid())),
            marker: image.marker()?,
            is_woven: image.original_mvid()?.is_some() || has_woven_code(metadata),
            is_fsharp: is_from_fsharp(metadata) && !image.is_mixed_mode() && !is_reference_assembly(metadata),
            is_fully_signed: has_strong_name && image.signature()? == Signature::Full,
            is_ready_to_run: image.is_ready_to_run(),
            key_file: key_file(metadata).map(PathBuf::from),
            public_key: signature_key(metadata),
        })
    }

    pub fn has_key(&self, pair: &KeyPair) -> bool {
        self.public_key.as_ref().is_some_and(|public| pair.matches(public))
    }

    pub fn targets_net_framework(&self) -> bool {
        self.references.iter().any(|name| name == "mscorlib")
    }
}

pub(super) fn read_image(path: &Path) -> Result<Image> {
    Image::parse(output::read(path)?).map_err(|error| error.in_file(path))
}

/// A reference to FSharp.Core proves nothing, since C# that calls F# has one too. A trimmer may remove any one of these.
fn is_from_fsharp(metadata: &Metadata) -> bool {
    let is_compiler_attribute = |row| {
        let name = metadata.string(col::type_ref::NAME, row);
        matches!(name, "FSharpInterfaceDataVersionAttribute" | "CompilationMappingAttribute")
            && metadata.string(col::type_ref::NAMESPACE, row) == "Microsoft.FSharp.Core"
    };
    let is_startup_class = |row| metadata.string(col::type_def::NAMESPACE, row).starts_with("<StartupCode$");
    // C# that reflects over F# types names the mapping attribute, but only the F# compiler applies it.
    let applies_one =
        metadata.rows(Table::CustomAttribute).any(|row| class_of(metadata, row).is_some_and(is_compiler_attribute));
    applies_one || metadata.rows(Table::TypeDef).any(is_startup_class)
}

fn key_file(metadata: &Metadata) -> Option<&str> {
    let is_key_file = |class| metadata.string(col::type_ref::NAME, class) == "AssemblyKeyFileAttribute";
    let row = metadata.rows(Table::CustomAttribute).find(|&row| {
        metadata.token(col::custom_attribute::PARENT, row) == Token::new(Table::Assembly, 1)
            && class_of(metadata, row).is_some_and(is_key_file)
    })?;
    let mut arguments = Cursor::new(metadata.blob(col::custom_attribute::VALUE, row).get(2..)?);
    let length = arguments.compressed().ok()?;
    str::from_utf8(arguments.take(length as usize).ok()?).ok().filter(|path| !path.is_empty())
}

/// The TypeRef row of an attribute whose class is in another assembly.
fn class_of(metadata: &Metadata, attribute: u32) -> Option<u32> {
    let constructor = metadata.token(col::custom_attribute::CONSTRUCTOR, attribute).row_in(Table::MemberRef)?;
    metadata.token(col::member_ref::CLASS, constructor).row_in(Table::TypeRef)
}
