"""The short way to the database. It lives here because every other package may import `audit`."""
