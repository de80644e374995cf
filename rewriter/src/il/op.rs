//! The instruction set (Partition III). Short forms are an encoding detail: `ldarg.0` is `Ldarg` with 0.

/// What follows an opcode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OperandKind {
    None,
    Byte,
    /// An integer, or the bits of a `float32`.
    Int32,
    /// An integer, or the bits of a `float64`.
    Bits64,
    Variable,
    Label,
    Switch,
    Method,
    Field,
    Type,
    /// A method, field or type.
    Member,
    String,
    Signature,
}

macro_rules! ops {
    (
        $($op:ident = $code:literal, $name:literal, $operand:ident, $pops:literal => $pushes:literal;)*
        @never_encoded $($(#[$doc:meta])* $extra:ident, $extra_name:literal, $takes:literal => $gives:literal;)*
    ) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub(crate) enum Op {
            $($op,)*
            $($(#[$doc])* $extra,)*
        }

        impl Op {
            #[cfg(test)]
            pub const ALL: &[Op] = &[$(Op::$op,)* $(Op::$extra),*];

            #[inline]
            pub(super) fn from_code(code: u16) -> Option<Op> {
                // The first byte of a two-byte opcode, 0xfe, shifts to 1.
                const fn slot(code: u16) -> usize {
                    (code >> 15 << 8 | code & 0xff) as usize
                }
                static BY_CODE: [Option<Op>; 512] = {
                    let mut ops = [None; 512];
                    $(ops[slot($code)] = Some(Op::$op);)*
                    ops
                };
                BY_CODE[slot(code)]
            }

            pub(super) fn code(self) -> u16 {
                [$($code),*][self as usize]
            }

            pub fn name(self) -> &'static str {
                [$($name,)* $($extra_name),*][self as usize]
            }

            #[inline]
            pub fn operand_kind(self) -> OperandKind {
                const KINDS: &[OperandKind] = &[$(OperandKind::$operand),*];
                KINDS.get(self as usize).copied().unwrap_or(OperandKind::None)
            }

            /// Values popped and pushed. Calls and `ret` give zero here: theirs depend on a signature.
            #[inline]
            pub fn fixed_stack_effect(self) -> (u8, u8) {
                const EFFECTS: &[(u8, u8)] = &[$(($pops, $pushes),)* $(($takes, $gives)),*];
                EFFECTS[self as usize]
            }
        }
    };
}

impl Op {
    pub fn is_prefix(self) -> bool {
        matches!(self, Op::Tail | Op::Constrained | Op::Volatile | Op::Unaligned | Op::Readonly | Op::No)
    }

    /// `call`, `callvirt` and `calli`: the instructions that `tail.` can precede.
    pub fn is_call(self) -> bool {
        matches!(self, Op::Call | Op::Callvirt | Op::Calli)
    }

    /// Whether control can go on to the next instruction.
    pub fn falls_through(self) -> bool {
        use Op::*;
        !matches!(self, Br | Leave | Ret | Throw | Rethrow | Jmp | Endfinally | Endfilter)
    }
}

ops! {
    Nop = 0x00, "nop", None, 0 => 0;
    Break = 0x01, "break", None, 0 => 0;
    Ldarg = 0xfe09, "ldarg", Variable, 0 => 1;
    Ldarga = 0xfe0a, "ldarga", Variable, 0 => 1;
    Starg = 0xfe0b, "starg", Variable, 1 => 0;
    Ldloc = 0xfe0c, "ldloc", Variable, 0 => 1;
    Ldloca = 0xfe0d, "ldloca", Variable, 0 => 1;
    Stloc = 0xfe0e, "stloc", Variable, 1 => 0;
    Ldnull = 0x14, "ldnull", None, 0 => 1;
    LdcI4 = 0x20, "ldc.i4", Int32, 0 => 1;
    LdcI8 = 0x21, "ldc.i8", Bits64, 0 => 1;
    LdcR4 = 0x22, "ldc.r4", Int32, 0 => 1;
    LdcR8 = 0x23, "ldc.r8", Bits64, 0 => 1;
    Dup = 0x25, "dup", None, 1 => 2;
    Pop = 0x26, "pop", None, 1 => 0;
    Jmp = 0x27, "jmp", Method, 0 => 0;
    Call = 0x28, "call", Method, 0 => 0;
    Calli = 0x29, "calli", Signature, 0 => 0;
    Ret = 0x2a, "ret", None, 0 => 0;
    Br = 0x38, "br", Label, 0 => 0;
    Brfalse = 0x39, "brfalse", Label, 1 => 0;
    Brtrue = 0x3a, "brtrue", Label, 1 => 0;
    Beq = 0x3b, "beq", Label, 2 => 0;
    Bge = 0x3c, "bge", Label, 2 => 0;
    Bgt = 0x3d, "bgt", Label, 2 => 0;
    Ble = 0x3e, "ble", Label, 2 => 0;
    Blt = 0x3f, "blt", Label, 2 => 0;
    BneUn = 0x40, "bne.un", Label, 2 => 0;
    BgeUn = 0x41, "bge.un", Label, 2 => 0;
    BgtUn = 0x42, "bgt.un", Label, 2 => 0;
    BleUn = 0x43, "ble.un", Label, 2 => 0;
    BltUn = 0x44, "blt.un", Label, 2 => 0;
    Switch = 0x45, "switch", Switch, 1 => 0;
    LdindI1 = 0x46, "ldind.i1", None, 1 => 1;
    LdindU1 = 0x47, "ldind.u1", None, 1 => 1;
    LdindI2 = 0x48, "ldind.i2", None, 1 => 1;
    LdindU2 = 0x49, "ldind.u2", None, 1 => 1;
    LdindI4 = 0x4a, "ldind.i4", None, 1 => 1;
    LdindU4 = 0x4b, "ldind.u4", None, 1 => 1;
    LdindI8 = 0x4c, "ldind.i8", None, 1 => 1;
    LdindI = 0x4d, "ldind.i", None, 1 => 1;
    LdindR4 = 0x4e, "ldind.r4", None, 1 => 1;
    LdindR8 = 0x4f, "ldind.r8", None, 1 => 1;
    LdindRef = 0x50, "ldind.ref", None, 1 => 1;
    StindRef = 0x51, "stind.ref", None, 2 => 0;
    StindI1 = 0x52, "stind.i1", None, 2 => 0;
    StindI2 = 0x53, "stind.i2", None, 2 => 0;
    StindI4 = 0x54, "stind.i4", None, 2 => 0;
    StindI8 = 0x55, "stind.i8", None, 2 => 0;
    StindR4 = 0x56, "stind.r4", None, 2 => 0;
    StindR8 = 0x57, "stind.r8", None, 2 => 0;
    Add = 0x58, "add", None, 2 => 1;
    Sub = 0x59, "sub", None, 2 => 1;
    Mul = 0x5a, "mul", None, 2 => 1;
    Div = 0x5b, "div", None, 2 => 1;
    DivUn = 0x5c, "div.un", None, 2 => 1;
    Rem = 0x5d, "rem", None, 2 => 1;
    RemUn = 0x5e, "rem.un", None, 2 => 1;
    And = 0x5f, "and", None, 2 => 1;
    Or = 0x60, "or", None, 2 => 1;
    Xor = 0x61, "xor", None, 2 => 1;
    Shl = 0x62, "shl", None, 2 => 1;
    Shr = 0x63, "shr", None, 2 => 1;
    ShrUn = 0x64, "shr.un", None, 2 => 1;
    Neg = 0x65, "neg", None, 1 => 1;
    Not = 0x66, "not", None, 1 => 1;
    ConvI1 = 0x67, "conv.i1", None, 1 => 1;
    ConvI2 = 0x68, "conv.i2", None, 1 => 1;
    ConvI4 = 0x69, "conv.i4", None, 1 => 1;
    ConvI8 = 0x6a, "conv.i8", None, 1 => 1;
    ConvR4 = 0x6b, "conv.r4", None, 1 => 1;
    ConvR8 = 0x6c, "conv.r8", None, 1 => 1;
    ConvU4 = 0x6d, "conv.u4", None, 1 => 1;
    ConvU8 = 0x6e, "conv.u8", None, 1 => 1;
    Callvirt = 0x6f, "callvirt", Method, 0 => 0;
    Cpobj = 0x70, "cpobj", Type, 2 => 0;
    Ldobj = 0x71, "ldobj", Type, 1 => 1;
    Ldstr = 0x72, "ldstr", String, 0 => 1;
    Newobj = 0x73, "newobj", Method, 0 => 0;
    Castclass = 0x74, "castclass", Type, 1 => 1;
    Isinst = 0x75, "isinst", Type, 1 => 1;
    ConvRUn = 0x76, "conv.r.un", None, 1 => 1;
    Unbox = 0x79, "unbox", Type, 1 => 1;
    Throw = 0x7a, "throw", None, 1 => 0;
    Ldfld = 0x7b, "ldfld", Field, 1 => 1;
    Ldflda = 0x7c, "ldflda", Field, 1 => 1;
    Stfld = 0x7d, "stfld", Field, 2 => 0;
    Ldsfld = 0x7e, "ldsfld", Field, 0 => 1;
    Ldsflda = 0x7f, "ldsflda", Field, 0 => 1;
    Stsfld = 0x80, "stsfld", Field, 1 => 0;
    Stobj = 0x81, "stobj", Type, 2 => 0;
    ConvOvfI1Un = 0x82, "conv.ovf.i1.un", None, 1 => 1;
    ConvOvfI2Un = 0x83, "conv.ovf.i2.un", None, 1 => 1;
    ConvOvfI4Un = 0x84, "conv.ovf.i4.un", None, 1 => 1;
    ConvOvfI8Un = 0x85, "conv.ovf.i8.un", None, 1 => 1;
    ConvOvfU1Un = 0x86, "conv.ovf.u1.un", None, 1 => 1;
    ConvOvfU2Un = 0x87, "conv.ovf.u2.un", None, 1 => 1;
    ConvOvfU4Un = 0x88, "conv.ovf.u4.un", None, 1 => 1;
    ConvOvfU8Un = 0x89, "conv.ovf.u8.un", None, 1 => 1;
    ConvOvfIUn = 0x8a, "conv.ovf.i.un", None, 1 => 1;
    ConvOvfUUn = 0x8b, "conv.ovf.u.un", None, 1 => 1;
    Box = 0x8c, "box", Type, 1 => 1;
    Newarr = 0x8d, "newarr", Type, 1 => 1;
    Ldlen = 0x8e, "ldlen", None, 1 => 1;
    Ldelema = 0x8f, "ldelema", Type, 2 => 1;
    LdelemI1 = 0x90, "ldelem.i1", None, 2 => 1;
    LdelemU1 = 0x91, "ldelem.u1", None, 2 => 1;
    LdelemI2 = 0x92, "ldelem.i2", None, 2 => 1;
    LdelemU2 = 0x93, "ldelem.u2", None, 2 => 1;
    LdelemI4 = 0x94, "ldelem.i4", None, 2 => 1;
    LdelemU4 = 0x95, "ldelem.u4", None, 2 => 1;
    LdelemI8 = 0x96, "ldelem.i8", None, 2 => 1;
    LdelemI = 0x97, "ldelem.i", None, 2 => 1;
    LdelemR4 = 0x98, "ldelem.r4", None, 2 => 1;
    LdelemR8 = 0x99, "ldelem.r8", None, 2 => 1;
    LdelemRef = 0x9a, "ldelem.ref", None, 2 => 1;
    StelemI = 0x9b, "stelem.i", None, 3 => 0;
    StelemI1 = 0x9c, "stelem.i1", None, 3 => 0;
    StelemI2 = 0x9d, "stelem.i2", None, 3 => 0;
    StelemI4 = 0x9e, "stelem.i4", None, 3 => 0;
    StelemI8 = 0x9f, "stelem.i8", None, 3 => 0;
    StelemR4 = 0xa0, "stelem.r4", None, 3 => 0;
    StelemR8 = 0xa1, "stelem.r8", None, 3 => 0;
    StelemRef = 0xa2, "stelem.ref", None, 3 => 0;
    Ldelem = 0xa3, "ldelem", Type, 2 => 1;
    Stelem = 0xa4, "stelem", Type, 3 => 0;
    UnboxAny = 0xa5, "unbox.any", Type, 1 => 1;
    ConvOvfI1 = 0xb3, "conv.ovf.i1", None, 1 => 1;
    ConvOvfU1 = 0xb4, "conv.ovf.u1", None, 1 => 1;
    ConvOvfI2 = 0xb5, "conv.ovf.i2", None, 1 => 1;
    ConvOvfU2 = 0xb6, "conv.ovf.u2", None, 1 => 1;
    ConvOvfI4 = 0xb7, "conv.ovf.i4", None, 1 => 1;
    ConvOvfU4 = 0xb8, "conv.ovf.u4", None, 1 => 1;
    ConvOvfI8 = 0xb9, "conv.ovf.i8", None, 1 => 1;
    ConvOvfU8 = 0xba, "conv.ovf.u8", None, 1 => 1;
    Refanyval = 0xc2, "refanyval", Type, 1 => 1;
    Ckfinite = 0xc3, "ckfinite", None, 1 => 1;
    Mkrefany = 0xc6, "mkrefany", Type, 1 => 1;
    Ldtoken = 0xd0, "ldtoken", Member, 0 => 1;
    ConvU2 = 0xd1, "conv.u2", None, 1 => 1;
    ConvU1 = 0xd2, "conv.u1", None, 1 => 1;
    ConvI = 0xd3, "conv.i", None, 1 => 1;
    ConvOvfI = 0xd4, "conv.ovf.i", None, 1 => 1;
    ConvOvfU = 0xd5, "conv.ovf.u", None, 1 => 1;
    AddOvf = 0xd6, "add.ovf", None, 2 => 1;
    AddOvfUn = 0xd7, "add.ovf.un", None, 2 => 1;
    MulOvf = 0xd8, "mul.ovf", None, 2 => 1;
    MulOvfUn = 0xd9, "mul.ovf.un", None, 2 => 1;
    SubOvf = 0xda, "sub.ovf", None, 2 => 1;
    SubOvfUn = 0xdb, "sub.ovf.un", None, 2 => 1;
    Endfinally = 0xdc, "endfinally", None, 0 => 0;
    Leave = 0xdd, "leave", Label, 0 => 0;
    StindI = 0xdf, "stind.i", None, 2 => 0;
    ConvU = 0xe0, "conv.u", None, 1 => 1;
    Arglist = 0xfe00, "arglist", None, 0 => 1;
    Ceq = 0xfe01, "ceq", None, 2 => 1;
    Cgt = 0xfe02, "cgt", None, 2 => 1;
    CgtUn = 0xfe03, "cgt.un", None, 2 => 1;
    Clt = 0xfe04, "clt", None, 2 => 1;
    CltUn = 0xfe05, "clt.un", None, 2 => 1;
    Ldftn = 0xfe06, "ldftn", Method, 0 => 1;
    Ldvirtftn = 0xfe07, "ldvirtftn", Method, 1 => 1;
    Localloc = 0xfe0f, "localloc", None, 1 => 1;
    Endfilter = 0xfe11, "endfilter", None, 1 => 0;
    Unaligned = 0xfe12, "unaligned.", Byte, 0 => 0;
    Volatile = 0xfe13, "volatile.", None, 0 => 0;
    Tail = 0xfe14, "tail.", None, 0 => 0;
    Initobj = 0xfe15, "initobj", Type, 1 => 0;
    Constrained = 0xfe16, "constrained.", Type, 0 => 0;
    Cpblk = 0xfe17, "cpblk", None, 3 => 0;
    Initblk = 0xfe18, "initblk", None, 3 => 0;
    No = 0xfe19, "no.", Byte, 0 => 0;
    Rethrow = 0xfe1a, "rethrow", None, 0 => 0;
    Sizeof = 0xfe1c, "sizeof", Type, 0 => 1;
    Refanytype = 0xfe1d, "refanytype", None, 1 => 1;
    Readonly = 0xfe1e, "readonly.", None, 0 => 0;

    // Only `ir` has these.
    @never_encoded
    /// Enters a protected region. Its targets are the body, then each filter and handler in order.
    Try, "try", 0 => 0;
    /// The default value of its result's type.
    Zero, "zero", 0 => 1;
}
