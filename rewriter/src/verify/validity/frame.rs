//! The method whose stack is being followed.

use super::regions::Blocks;
use crate::il::Listing;
use crate::model::{MethodId, Type};

pub(super) struct Frame<'a> {
    pub id: MethodId,
    pub listing: &'a Listing,
    pub labelled: &'a [bool],
    pub blocks: &'a Blocks,
    pub locals: &'a [Type],
    pub this: Option<Type>,
}
