"""Tables, row types, migrations, transactions, queries and the job runner."""
