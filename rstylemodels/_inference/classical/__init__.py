"""Classical tests of samples and of tables of counts."""
