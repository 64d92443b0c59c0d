"""What any part may need: the data dir, settings, files, text decoding, HTTP and metrics."""
