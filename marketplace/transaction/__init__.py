"""A plan of plain steps, and applying it whole or not at all."""
