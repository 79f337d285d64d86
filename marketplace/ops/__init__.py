"""One module per operation. Each edits a Configuration in memory and says what it did."""
