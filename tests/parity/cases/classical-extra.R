suppressMessages(library(car))

# These take na.action only as a function.
acf <- function(x, ..., na.action = "na.fail") stats::acf(x, ..., na.action = match.fun(na.action))
pacf <- function(x, ..., na.action = "na.fail") stats::pacf(x, ..., na.action = match.fun(na.action))
