"""Live access to a cluster. Importing the client is slow, so only commands that need it do."""
