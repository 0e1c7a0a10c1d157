"""How records become tables in any database: the names and types of columns, and the values in them."""
