"""Made-up secrets, and the places where bench/redaction.py plants them."""
