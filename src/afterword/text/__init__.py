"""Pure rules for text: words, dates, markdown, command lines and their output. No records and no I/O."""
