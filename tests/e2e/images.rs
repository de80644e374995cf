//! Every kind of image is woven, or refused by name.
