"""A Dask frame as a source of rows. Importing any of it loads Dask."""
