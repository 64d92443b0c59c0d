"""Users and their rights, exchange with other servers, and coordination among agents."""
