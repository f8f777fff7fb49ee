"""AnnData in, checked arrays out; the one owner of keys and the stored format."""
