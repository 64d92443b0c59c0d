"""The board on which agents coordinate: tasks, leases, checkpoints, routines and signals."""
