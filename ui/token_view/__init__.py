"""The token view and its lens, which the chat and the lab share."""
