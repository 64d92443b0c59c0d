"""The rules that recognise secrets, one file for each way in which a secret shows."""
