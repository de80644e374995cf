//! Whether every managed and Win32 resource is there with the same bytes.

use std::collections::BTreeMap;

use object::LittleEndian as LE;
use object::read::pe::{
    ImageNtHeaders, PeFile, ResourceDirectory, ResourceDirectoryEntryData, ResourceDirectoryTable, ResourceNameOrId,
};

use super::builds::Builds;
use super::verdict::Check;
use crate::error::{Error, Result};
use crate::metadata::cursor::Cursor;
use crate::metadata::{Table, col};
use crate::model::Module;
use crate::pe::Image;

/// Directories can share their children, so a small file could list very many.
const MAX_WIN32_ENTRIES: usize = 1 << 16;

/// The flags and the content, by a name such as `the resource App.Strings`.
type Resources<'a> = BTreeMap<String, (u32, &'a [u8])>;

pub(super) fn check(builds: &Builds, check: &mut Check) -> Result<()> {
    let [old, new] =
        [builds.before.main(), builds.after.main()].map(|it| read(it).map_err(|error| error.in_file(&it.path)));
    let (old, new) = (old?, new?);
    for (name, (flags, content)) in &old {
        check.failures.push(match new.get(name) {
            None => format!("{name} is gone"),
            Some((_, found)) if found != content => format!("{name} has other content"),
            Some((found, _)) if found != flags => format!("{name} has other flags"),
            Some(_) => continue,
        });
    }
    check.failures.extend(new.keys().filter(|name| !old.contains_key(*name)).map(|name| format!("{name} is new")));
    Ok(())
}

fn read(module: &Module) -> Result<Resources<'_>> {
    use col::manifest_resource::{FLAGS, IMPLEMENTATION, NAME, OFFSET};
    let (metadata, image, mut resources) = (&module.metadata, &module.image, Resources::new());
    for row in metadata.rows(Table::ManifestResource) {
        let name = format!("the resource {}", metadata.string(NAME, row));
        let embedded = || {
            let mut data = Cursor::new(image.managed_resources());
            data.take(metadata.get(OFFSET, row) as usize)?;
            let length = data.u32()?;
            data.take(length as usize)
        };
        let is_embedded = metadata.token(IMPLEMENTATION, row).is_nil();
        let content = if is_embedded { embedded().map_err(|error| error.within(&name))? } else { &[] };
        resources.insert(name, (metadata.get(FLAGS, row), content));
    }
    let read = match object::read::pe::optional_header_magic(image.bytes()) {
        Ok(object::pe::IMAGE_NT_OPTIONAL_HDR64_MAGIC) => read_win32::<object::pe::ImageNtHeaders64>,
        _ => read_win32::<object::pe::ImageNtHeaders32>,
    };
    read(image, &mut resources).ok_or_else(|| Error::malformed("the Win32 resources are damaged"))?;
    Ok(resources)
}

fn read_win32<'a, Headers: ImageNtHeaders>(image: &'a Image, resources: &mut Resources<'a>) -> Option<()> {
    const LEVELS: usize = 3;
    let file = PeFile::<Headers>::parse(image.bytes()).ok()?;
    let directory = file.data_directories().resource_directory(image.bytes(), &file.section_table()).ok()?;
    let Some(directory): Option<ResourceDirectory<'_>> = directory else { return Some(()) };
    let mut pending: Vec<(Vec<String>, ResourceDirectoryTable<'_>)> = vec![(Vec::new(), directory.root().ok()?)];
    let mut budget = MAX_WIN32_ENTRIES;
    while let Some((path, table)) = pending.pop() {
        budget = budget.checked_sub(table.entries.len()).filter(|_| path.len() < LEVELS)?;
        for entry in table.entries {
            let mut path = path.clone();
            path.push(match entry.name_or_id() {
                ResourceNameOrId::Name(name) => name.to_string_lossy(directory).ok()?.chars().take(256).collect(),
                ResourceNameOrId::Id(id) => id.to_string(),
            });
            match entry.data(directory).ok()? {
                ResourceDirectoryEntryData::Table(table) => pending.push((path, table)),
                ResourceDirectoryEntryData::Data(data) => {
                    let content = image.at_rva(data.offset_to_data.get(LE)).ok()?.get(..data.size.get(LE) as usize)?;
                    resources
                        .insert(format!("the Win32 resource {}", path.join("/")), (data.code_page.get(LE), content));
                }
            }
        }
    }
    Some(())
}
