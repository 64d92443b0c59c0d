"""Installing Afterword into agents, checking the install, and removing it."""
