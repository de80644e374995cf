//! Every sample prints the same before and after.
