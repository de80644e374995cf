//! `printf`, its relatives and their format strings.
