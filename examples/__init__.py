"""Small plugins to read, run and copy."""
