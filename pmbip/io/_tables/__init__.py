"""From bytes to a table of named columns, whatever the format."""
