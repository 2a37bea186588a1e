suppressMessages({ library(sandwich); library(lmtest) })
