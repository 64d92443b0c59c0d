"""Takes secrets and `<private>` text out of everything before it is stored."""
