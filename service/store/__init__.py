"""The SQLite store: the truth from which every model is rebuilt."""
