"""Export and import: users' tasks as a zip of label folders. docs/backup.md gives the format."""
