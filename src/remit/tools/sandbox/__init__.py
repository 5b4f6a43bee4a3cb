"""Commands and files, confined to one directory."""
