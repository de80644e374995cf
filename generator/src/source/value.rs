//! Making a value of a type, and turning one into a number so that it counts towards the result.

use super::scope::Scope;
use super::types::{Constraint, Container, Shape, Type};

/// Ways from an `int64` to a native integer and back, with `#` for the operand.
const NATIVE_ROUND_TRIPS: &[&str] = &[
    "(System.IntPtr(#: int64).ToInt64())",
    "(System.IntPtr(int # + System.IntPtr.Size).ToInt64())",
    "(System.IntPtr.op_Explicit(System.IntPtr.op_Explicit(#: int64): nativeint): int64)",
    "(int64 (System.IntPtr.op_Explicit(int #): nativeint))",
    "(int64 (System.UIntPtr(uint32 #).ToUInt64()))",
    "(scale System.UIntPtr.Size (int64 (System.UIntPtr(uint64 #))))",
    "(int64 (System.UIntPtr.op_Explicit(unativeint #): uint64))",
    "(int64 (System.UIntPtr.op_Explicit(uint32 #): unativeint))",
    "(int64 (System.UIntPtr.op_Explicit(uint64 #): unativeint))",
    "(int64 (System.IntPtr.Add(System.IntPtr.Zero, int #)))",
];
/// The same, for those that can overflow.
const NATIVE_NARROWINGS: &[&str] = &[
    "(int64 ((nativeint #).ToInt32()))",
    "(int64 ((unativeint #).ToUInt32()))",
    "(int64 (System.IntPtr.op_Explicit(nativeint #): int))",
    "(int64 (System.UIntPtr.op_Explicit(unativeint #): uint32))",
];

impl Scope {
    /// The smallest expression: a name if there is one.
    pub(super) fn leaf(&self, ty: &Type) -> String {
        if *ty == Type::Int
            && self.dice.percent(45)
            && let Some(other) = self.find(|binding| !binding.ty.holds_code() && binding.ty != Type::Unit)
        {
            return match other.ty {
                Type::Shape(Shape::Counter) if self.dice.percent(50) => format!("({}.Bump 1)", other.name),
                Type::Shape(_) => format!("{}.Weight", other.name),
                Type::Variable(ref variable) if variable.constraint == Constraint::Shape => {
                    format!("{}.Weight", other.name)
                }
                _ => self.digest(&other.ty, &other.name),
            };
        }
        if let Some(cell) = self.find(|binding| matches!(&binding.ty, Type::Cell(content) if **content == *ty))
            && self.dice.percent(40)
        {
            return format!("{}.Value", cell.name);
        }
        match self.find(|binding| binding.is_plain() && binding.ty == *ty) {
            Some(binding) if self.dice.percent(85) => binding.name.clone(),
            _ => self.construct(ty, 0),
        }
    }

    /// An expression whose outermost form belongs to its type.
    pub(super) fn construct(&self, ty: &Type, size: usize) -> String {
        let (left, right) = self.dice.split(size);
        let int = |size| self.expression(&Type::Int, size);
        match ty {
            Type::Unit if size == 0 => "()".to_owned(),
            Type::Unit => self.statement(size),
            Type::Bool => self.condition(size),
            Type::Int if size == 0 => self.dice.between(0..=40).to_string(),
            Type::Int if self.dice.percent(25) => {
                let other = self.any_type();
                self.digest(&other, &self.expression(&other, size - 1))
            }
            Type::Int if self.guarded && self.dice.percent(15) => format!("({} / ({} &&& 3))", int(left), int(right)),
            Type::Int => format!("({} {} {})", int(left), self.dice.pick(&["+", "-", "^^^", "* 31 +"]), int(right)),
            Type::Long if size > 0 => self.through_native_integer(size - 1),
            Type::Long => format!("(scale {} ({}L))", int(0), self.dice.pick(&[1_i64, -1, 0x8000_0001, 0x1_0000_0003])),
            Type::Text => format!("(label {})", int(left + right)),
            Type::Shape(Shape::Small) => format!("(Small({}, {}))", int(left), int(right)),
            Type::Shape(Shape::Pair) => format!("(Pair({}, {}))", int(left + right), self.dice.mark()),
            Type::Shape(Shape::Big) => format!("(Big({}, {}))", self.dice.mark(), int(left + right)),
            Type::Shape(shape) => format!("({shape:?}({}))", int(left + right)),
            Type::Tuple(items) => format!("({})", self.expressions(items, left + right).join(", ")),
            Type::Of(container, item) => self.collection(*container, item, left + right),
            Type::Cell(content) => format!("(ref {})", self.expression(content, left + right)),
            Type::Function(..) => self.lambda(ty, left + right),
            Type::Variable(_) => {
                self.find(|binding| binding.ty == *ty).expect("each type variable has a parameter").name.clone()
            }
        }
    }

    pub(super) fn condition(&self, size: usize) -> String {
        let (left, right) = self.dice.split(size);
        let int = |size| self.expression(&Type::Int, size);
        match self.dice.between(0..=3) {
            0 if size > 2 => {
                format!("({} {} {})", self.condition(left), self.dice.pick(&["&&", "||"]), self.condition(right))
            }
            1 if self.dice.percent(30) => self.identity_test(size),
            0 | 1 => format!("({} {} {})", int(left), self.dice.pick(&["<", ">="]), int(right)),
            _ => format!("({} &&& {} <> 0)", int(left + right), self.dice.pick(&[1, 2, 3])),
        }
    }

    /// A generic equality that looks at no object's content.
    fn identity_test(&self, size: usize) -> String {
        // Runtime.fs takes the plain operators for integers.
        let operator = self.dice.pick(&["Operators.op_Equality", "Operators.op_Inequality"]);
        if self.dice.percent(50) {
            return format!("({operator} typeof< {} > typeof< {} >)", self.any_type(), self.any_type());
        }
        format!("({operator} {} None)", self.expression(&Type::of(Container::Option, Type::Int), size))
    }

    pub(super) fn through_native_integer(&self, size: usize) -> String {
        let forms = if self.guarded && self.dice.percent(50) { NATIVE_NARROWINGS } else { NATIVE_ROUND_TRIPS };
        self.dice.pick(forms).replace('#', &self.expression(&Type::Long, size))
    }

    fn collection(&self, container: Container, item: &Type, size: usize) -> String {
        let list = || match *self.dice.weighted(&[(1, 0), (2, 1), (4, 2), (3, 3)]) {
            0 => format!("([]: {item} list)"),
            count => format!("[{}]", self.expressions(&vec![item.clone(); count], size).join("; ")),
        };
        match container {
            Container::List => list(),
            Container::Option if self.dice.percent(25) => format!("(None: {item} option)"),
            Container::Option => format!("(Some {})", self.expression(item, size)),
            Container::Array if self.guarded && self.dice.percent(30) => format!("(null: {item} array)"),
            Container::Seq if size > 1 => {
                let (index, inner) = self.in_closure().declare(&Type::Int);
                format!("(seq {{for {index} in 1 .. 2 do yield {}}})", inner.expression(item, size))
            }
            _ => format!("({container:?}.ofList {})", list()),
        }
    }

    /// An `int` that depends on all of `value`. A function is called to find out what it is.
    pub(super) fn digest(&self, ty: &Type, value: &str) -> String {
        match ty {
            Type::Int => value.to_owned(),
            Type::Cell(content) => self.digest(content, &format!("{value}.Value")),
            Type::Function(..) => {
                let (parameters, result) = ty.peel(usize::MAX);
                self.digest(result, &format!("({value} {})", self.expressions(&parameters, 0).join(" ")))
            }
            Type::Of(container, item) if item.holds_code() => {
                let name = self.dice.name("v");
                let each = self.in_closure().digest(item, &name);
                format!("(weigh ({container:?}.map (fun ({name}: {item}) -> {each}) {value}))")
            }
            Type::Tuple(items) if ty.holds_code() => {
                let names: Vec<_> = items.iter().map(|_| self.dice.name("v")).collect();
                let parts: Vec<_> = items.iter().zip(&names).map(|(item, name)| self.digest(item, name)).collect();
                format!("(let ({}): {ty} = {value}\n{})", names.join(", "), parts.join(" + "))
            }
            _ => format!("(weigh {value})"),
        }
    }
}
