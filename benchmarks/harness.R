# R's side of harness.py.
limits <- as.numeric(commandArgs(TRUE))
shape <- jsonlite::fromJSON("data.json")
code <- jsonlite::fromJSON("code.json")
input <- file("data.bin", "rb")
d <- as.data.frame(lapply(setNames(nm = shape$names), function(name) {
  values <- readBin(input, "double", shape$rows)
  levels <- shape$levels[[name]]
  if (is.null(levels)) values else factor(levels[values], levels)
}))
close(input)
megabytes <- function(name) {
  as.numeric(gsub("\\D", "", grep(name, readLines("/proc/self/status"), value = TRUE))) / 1024
}
eval(parse(text = code$setup))
timed <- parse(text = code$timed)
invisible(gc())
cat("5", file = "/proc/self/clear_refs")
before <- megabytes("VmRSS")
times <- c()
while (sum(times) < limits[2] && (length(times) < limits[1] || sum(times) < 0.4)) {
  start <- Sys.time()
  eval(timed, new.env())
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat("\n", min(times), megabytes("VmHWM") - before, "\n")
