//! Cost models, and the search over orders of passes and their reverses.
