//! Makes an assembly of declarations whose code is the form as text. docs/pass-tests.md describes them.

use super::*;
use crate::ir::lower;
use crate::ir::text::{Names, Tokens, header, parse};
use crate::metadata::flags::{FieldFlags, ImplFlags, MethodFlags, TypeFlags};
use crate::model::{GenericParameter, MethodId, MethodRef, ModuleId, NewMethod, NewType, Signature, Storage, Type};

const KEYWORDS: [&str; 5] = ["class", "struct", "closure", "field", "method"];

/// Each line that starts with a keyword, with the lines up to the next.
fn declarations(text: &str) -> Vec<String> {
    let mut found = Vec::<String>::new();
    for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
        match found.last_mut() {
            Some(last) if !KEYWORDS.contains(&Tokens(line).next_word()) => *last += &format!("\n{line}"),
            _ => found.extend((!line.trim().is_empty()).then(|| line.to_owned())),
        }
    }
    found.into_iter().flat_map(|it| it.strip_prefix("closure ").map_or(vec![it.clone()], closure)).collect()
}

/// `name {captures} (arguments) -> result`, and its code, as the class that the compiler would write.
fn closure(text: &str) -> Vec<String> {
    let (name, rest) = text.split_once(" {").expect("a closure lists its captures");
    let (captures, function) = rest.split_once("} (").expect("a closure takes arguments");
    let (arguments, result) = function.lines().next().and_then(|it| it.split_once(") -> ")).expect("it has a result");
    let pairs = |list: &str| -> Vec<(String, String)> {
        list.split("; ").filter_map(|it| it.split_once(": ")).map(|(name, held)| (name.into(), held.into())).collect()
    };
    let (captures, arguments) = (pairs(captures), pairs(arguments));
    let join = |pairs: &[(String, String)], show: &dyn Fn(&str, &str) -> String| -> String {
        pairs.iter().map(|(name, held)| show(name, held)).collect()
    };
    let base = format!("FSharpFunc<{}{result}>", join(&arguments, &|_, held| format!("{held}, ")));
    let typed = |pairs| join(pairs, &|name, held| format!(", {name}: {held}"));
    let stores = join(&captures, &|field, _| format!("stfld {name}::{field}(this, {field})\n"));
    let mut all = vec![format!("class internal sealed {name} : {base}")];
    all.extend(captures.iter().map(|(field, held)| format!("field {field}: {held}")));
    all.push(format!(
        "method internal .ctor(this: {name}{}) -> void\ncall {base}::.ctor(this)\n{stores}ret",
        typed(&captures)
    ));
    let code = function.split_once('\n').map_or("", |it| it.1);
    all.push(format!("method virtual Invoke(this: {name}{}) -> {result}\n{code}", typed(&arguments)));
    if captures.is_empty() {
        all.push(format!("field static readonly @_instance: {name}"));
        all.push(format!("method .cctor() -> void\nit = newobj {name}::.ctor\nstsfld {name}::@_instance(it)\nret"));
    }
    all
}

struct Declaration<'a> {
    keyword: String,
    words: Vec<&'a str>,
    name: String,
    generic_parameters: Vec<GenericParameter>,
    rest: Tokens<'a>,
}

impl<'a> Declaration<'a> {
    fn read(text: &'a str) -> TestResult<Self> {
        const WORDS: &str = "internal private sealed abstract static readonly virtual noinlining eager foreign";
        let mut rest = Tokens(text);
        let keyword = rest.name()?;
        let words = std::iter::from_fn(|| WORDS.split(' ').find(|word| rest.take(word))).collect();
        let (name, parameters) = (rest.name()?, rest.list("<", ">", Tokens::name)?);
        let parameter = |name| GenericParameter { name, flags: 0, constraints: Vec::new() };
        Ok(Self { keyword, words, name, generic_parameters: parameters.into_iter().map(parameter).collect(), rest })
    }

    /// The bits of the words that it has.
    fn bits(&self, table: &[(&str, u32)]) -> u32 {
        table.iter().filter(|(word, _)| self.words.contains(word)).fold(0, |all, (_, bits)| all | bits)
    }

    fn access(&self) -> u32 {
        Some(self.bits(&[("private", 1), ("internal", 3)])).filter(|&bits| bits != 0).unwrap_or(6)
    }

    fn is_type(&self) -> bool {
        matches!(&*self.keyword, "class" | "struct")
    }

    /// `Outer+Inner` is nested in a type that came earlier. Without `names` it has no base class of its own.
    fn add_type(&self, program: &mut Program, names: Option<&Names<'_>>) -> TestResult {
        let (outer, name) = self.name.rsplit_once('+').or(self.name.rsplit_once('.')).unwrap_or(("", &self.name));
        let enclosing = program.types(ModuleId::MAIN).find(|&id| program.type_full_name(id) == outer);
        let is_hidden = self.access() != 6;
        let visibility = if enclosing.is_some() { [2, 5][usize::from(is_hidden)] } else { u32::from(!is_hidden) };
        let mut flags = TypeFlags::from_bits_retain(visibility | self.bits(&[("sealed", 0x100), ("abstract", 0x80)]));
        flags.set(TypeFlags::BEFORE_FIELD_INIT, !self.words.contains(&"eager"));
        let (mut base, mut rest) = (Type::OBJECT, self.rest);
        if self.keyword == "struct" {
            flags |= TypeFlags::SEALED | TypeFlags::SEQUENTIAL_LAYOUT;
            base = program.core_type("System", "ValueType", Storage::Class).ok_or("no core library")?;
        } else if let Some(names) = names.filter(|_| rest.take(":")) {
            base = names.read_type(&mut rest)?;
        }
        let namespace = if enclosing.is_some() { "" } else { outer }.to_owned();
        let id = program.add_type(NewType { namespace, name: name.to_owned(), flags, base, enclosing })?;
        Ok(program.add_generic_parameters(id.token(), &self.generic_parameters)?)
    }

    fn add_method(&self, program: &mut Program, names: &Names<'_>) -> TestResult<MethodId> {
        let (mut arguments, result) = header(names, Tokens(self.rest.0.lines().next().unwrap_or_default()))?;
        let has_this = arguments.first().is_some_and(|first| first.0 == "this");
        let (parameter_names, parameters) = arguments.drain(usize::from(has_this)..).unzip();
        let generic_count = self.generic_parameters.len() as u32;
        let signature = Signature { has_this, generic_count, ..Signature::of_static(parameters, result) };
        let id = program.add_method(NewMethod {
            name: self.name.clone(),
            impl_flags: ImplFlags::from_bits_retain(self.bits(&[("noinlining", 8)])),
            signature: signature.clone(),
            generic_parameters: self.generic_parameters.clone(),
            parameter_names,
        })?;
        let mut flags =
            MethodFlags::from_bits_retain(self.access() | self.bits(&[("virtual", 0x40), ("abstract", 0x440)]));
        flags.set(MethodFlags::STATIC, !has_this);
        flags.set(MethodFlags::SPECIAL_NAME | MethodFlags::RT_SPECIAL_NAME, self.name.starts_with('.'));
        program.redeclare_method(id, flags, &signature)?;
        if self.words.contains(&"foreign") {
            let attribute = program.core_type("Aspects", "TracedAttribute", Storage::Class).ok_or("no core library")?;
            program.add_attribute(id.token(), &MethodRef::of_instance(&attribute, ".ctor", &[], Type::VOID))?;
        }
        Ok(id)
    }
}

/// Writes `name.dll` into the folder. A method with no code has no body.
pub(super) fn assemble(folder: &Path, name: &str, text: &str, references: &[PathBuf]) -> TestResult<PathBuf> {
    let (path, texts) = (folder.join(format!("{name}.dll")), declarations(text));
    let all = texts.iter().map(|text| Declaration::read(text)).collect::<TestResult<Vec<_>>>()?;
    let options = Options { references: references.to_vec(), ..Options::default() };
    let blank = || Program::open(Module::parse(&path, blank::assembly(name))?, &options);

    // A member can only be added to the latest type, and may name a later one.
    let (mut outline, mut program, mut bodies) = (blank()?, blank()?, Vec::new());
    all.iter().filter(|it| it.is_type()).try_for_each(|it| it.add_type(&mut outline, None))?;
    let names = Names::new(&outline);
    for it in &all {
        if it.is_type() {
            it.add_type(&mut program, Some(&names))?;
        } else if it.keyword == "field" {
            let flags = FieldFlags::from_bits_retain(it.access() | it.bits(&[("static", 0x10), ("readonly", 0x20)]));
            program.add_field(&it.name, flags, &names.read_type(&mut Tokens(it.rest.0.trim_start_matches(':')))?)?;
        } else {
            let id = it.add_method(&mut program, &names)?;
            bodies.extend(it.rest.0.trim().contains('\n').then_some((id, it.rest.0)));
        }
    }
    let names = Names::new(&program);
    let lowered = |(id, text)| Ok((id, lower(&program, &parse(&names, text)?).map_err(|unfit| unfit.0)?));
    for (id, code) in bodies.into_iter().map(lowered).collect::<TestResult<Vec<_>>>()? {
        program.set_code(id, &code)?;
    }
    let written = emit::emit(program.into_module(), Symbols::Absent, &Marker::default(), None, &path)?;
    let mut bytes = written.assembly.ok_or("nothing was written")?.bytes;
    // Without its marker, it counts as the compiler's output.
    let marker = memchr::memmem::rfind(&bytes, b"ILWV").ok_or("there is no marker")?;
    bytes[marker] = 0;
    std::fs::write(&path, bytes)?;
    Ok(path)
}
