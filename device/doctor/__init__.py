"""`device doctor`: checks that change nothing, each with a remedy for what it finds."""
