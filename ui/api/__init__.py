"""The API tab: where programs reach the models, and code that gives the chat's reply again."""
