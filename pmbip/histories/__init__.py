"""The table of histories, `X`: its accepted forms, its labels, and tables with a row for each bar."""
