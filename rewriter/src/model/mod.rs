//! An editable assembly and its references.
