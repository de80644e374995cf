//! Modules, and the definitions in them, by number.

use crate::metadata::{Table, Token};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ModuleId(pub(super) u32);

impl ModuleId {
    /// The assembly being edited.
    pub const MAIN: ModuleId = ModuleId(0);
}

macro_rules! ids {
    ($($id:ident: $table:ident,)*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $id {
            pub module: ModuleId,
            pub row: u32,
        }

        impl $id {
            /// A row of the assembly being edited.
            pub fn in_main(row: u32) -> Self {
                Self { module: ModuleId::MAIN, row }
            }

            pub fn is_in_main(self) -> bool {
                self.module == ModuleId::MAIN
            }

            pub fn token(self) -> Token {
                Token::new(Table::$table, self.row)
            }
        }
    )*};
}

ids! {
    TypeId: TypeDef,
    MethodId: MethodDef,
    FieldId: Field,
}
