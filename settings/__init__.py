"""Reading settings from flags and files. `config.py` says what they mean."""
