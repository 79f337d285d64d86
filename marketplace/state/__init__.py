"""The files on disk, and the one transaction that changes them."""
