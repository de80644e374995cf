//! Reading and writing with no passes keeps everything.
