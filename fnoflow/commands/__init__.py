"""One module per `fnoflow` command. Each loads its heavy imports only when it runs."""
