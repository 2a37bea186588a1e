# Writes the files that test_classes.py reads, with R's answers. Run it from this folder.
suppressMessages({library(Matrix); library(lubridate)})
Sys.setenv(TZ = "Asia/Tokyo")
column <- function(x) structure(list(x = x), class = "data.frame", row.names = c(NA, -length(x)))
# As R stores it where TZ is not set.
local_time <- function(x) `attr<-`(as.POSIXlt(x), "tzone", c("", "JST", "JDT"))
out <- list()

clock <- c("2022-01-10 08:30:15.5", "2022-07-10 23:59:59", NA, "1969-12-31 12:00:00")
overflowing <- as.POSIXlt(clock, "America/New_York")
overflowing$mon <- overflowing$mon + 18L
overflowing$isdst <- -1L
times <- list(
  utc = as.POSIXlt(clock, "UTC"), zoned = as.POSIXlt(clock, "America/New_York"), overflowing = overflowing,
  repeated_hour = as.POSIXlt(as.POSIXct("2022-11-06 05:30", "UTC") + c(0, 3600), "America/New_York"),
  offset = strptime("2022-01-10 08:30 +0300", "%F %R %z", "Europe/Paris"),
  local = local_time(as.POSIXct(clock)), unnamed = as.POSIXct(clock),
  west = as.POSIXct(clock, "UTC+5"), bracketed = as.POSIXct(clock, "<+0330>-3:30"),
  etc = as.POSIXct(clock, "Etc/GMT+5"), west_fields = as.POSIXlt(clock, "UTC+5"))
out$times <- lapply(times, column)
out$instants <- lapply(times, as.numeric)
out$clocks <- lapply(times, function(x) format(as.POSIXct(x), "%F %R"))

spans <- list(
  period = hours(c(1, 30, NA)) + minutes(5), period_days = days(c(2, -1)) + seconds(1.5),
  duration = dminutes(c(1, 90)), weeks = as.difftime(c(1.5, NA), units = "weeks"),
  minutes = as.difftime(3L, units = "mins"), time_of_day = data.table::as.ITime("10:00:01"))
out$spans <- lapply(spans, column)
out$seconds <- lapply(spans, function(x) as.numeric(x, units = "secs"))
out$months <- column(months(c(1, 0, NA)) + days(c(2, 0, 0)))
out$half_day <- column(as.Date("2020-01-01") + c(0.5, 1))
out$financial <- timeDate::timeDate("2020-01-01 10:00:00", zone = "GMT")
out$chron <- structure(c(1.5, NA), origin = c(month = 1, day = 1, year = 1960), class = c("chron", "dates", "times"))
bits <- function(...) readBin(as.raw(c(...)), "double", 9, endian = "big")
out$big <- column(structure(bits(0, 32, 0, 0, 0, 0, 0, 1, 128, rep(0, 7), rep(255, 8)), class = "integer64"))
out$nanotime <- structure(bits(rep(0, 7), 5), class = c("nanotime", "integer64"))
out$calendar <- column(clock::year_month_day(2020, 1:2))
out$zoo <- zoo::zoo(c(5, 6), as.Date("2020-01-01") + c(0, 3))
out$xts <- xts::xts(cbind(price = c(5, 6)), as.Date("2020-01-01") + c(0, 3))
out$ts <- ts(1:3, 2000, frequency = 4)

spss <- function(x, ...) structure(x, ..., class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", typeof(x)))
out$survey <- structure(class = "data.frame", row.names = c(NA, -4L), list(
  listed = spss(c(1, 99, 98, NA), labels = c(agree = 1, refused = 99), na_values = c(98, 99)),
  ranged = spss(c(-9, -1, 0, 4.5), na_range = c(-Inf, -1)),
  whole = spss(c(1L, 9L, NA, 2L), na_values = 9L),
  text = spss(c("a", "x", NA, "b"), labels = c(unsure = "x"), na_values = "x")))

# as.character() puts off its work, and the file holds the numbers and the options.
under <- function(x, ...) { old <- options(...); on.exit(options(old)); as.character(x) }
numbers <- c(1e5, 3e6, 123456, 1e-5, -1e-4, 0.1 + 0.2, 1 / 3, 1e15, 1234567890123456, 0, NA, NaN, -Inf)
spelt <- function() list(default = under(numbers, scipen = 0), high = under(numbers, scipen = 999),
                         some = under(numbers, scipen = 2), low = under(numbers, scipen = -3),
                         comma = under(numbers, OutDec = ","), whole = under(c(100000L, NA), scipen = 0))
out$deferred <- spelt()
out$spelt <- lapply(spelt(), function(x) vapply(x, identity, "", USE.NAMES = FALSE))

cells <- sparseMatrix(c(1, 3, 4, 2, 1), c(1, 1, 2, 3, 5), x = c(1.5, -2, 4, 7, 0.25), dims = c(4, 5),
                      dimnames = list(NULL, letters[1:5]))
sparse <- list(
  cells, as(cells, "RsparseMatrix"), sparseMatrix(c(1, 1, 3), c(2, 2, 1), x = c(1, 2, 5), repr = "T"),
  crossprod(cells), as(t(crossprod(cells)), "TsparseMatrix"), cells > 1, as(cells, "nMatrix"),
  diagN2U(sparseMatrix(c(1:3, 1), c(1:3, 3), x = c(1, 1, 1, 6), triangular = TRUE)),
  Diagonal(x = c(2, 0, 5)), Diagonal(2), as(c(2L, 3L, 1L), "pMatrix"), t(as(c(2L, 1L, 2L), "indMatrix")),
  sparseMatrix(1:2, 1:2, x = c(TRUE, NA)))
out$sparse <- sparse
out$dense <- lapply(sparse, function(x) unname(as.matrix(x) + 0))

looms <- transform(warpbreaks, load = ordered(rep(1:3, 18)))
coded <- list(
  matrix = within(looms, contrasts(tension) <- contr.sum(3)),
  named = within(looms, { contrasts(tension) <- "contr.helmert"; contrasts(load) <- "contr.treatment" }),
  fewer = within(looms, contrasts(tension, 1) <- cbind(trend = c(-1, 0, 2))))
out$coded <- coded
out$coefficients <- lapply(coded, function(d) coef(lm(breaks ~ tension + load, d)))

rows <- list(counted = cars, sampled = cars[c(40, 3, 17, 22, 9), ], named = setNames(mtcars[c(6, 1)], names(cars)))
fits <- lapply(rows, function(d) lm(dist ~ speed, d))
out$rows <- rows
out$predicted <- Map(function(m, d) rev(predict(m, d)), fits, rows)
out$intervals <- Map(function(m, d) predict(m, d[nrow(d):1, ], interval = "confidence"), fits, rows)
out$residuals <- lapply(fits, function(m) unname(residuals(m)))
out$codes <- c(`007` = 1, `8` = 2)
out$counts <- table(c(4, 6, 4))
saveRDS(out, "files/classes.rds", compress = "xz")

# Each of these loses something on the way.
saveRDS(file = "files/lossy.rds", list(
  endless = .Date(c(0, Inf)), nowhere = .POSIXct(0, "Nowhere/Town"), local = local_time("2020-01-01 10:00"),
  interval = interval(.POSIXct(0, "UTC"), .POSIXct(10, "UTC")), distances = dist(1:3), cube = Titanic,
  packed = structure(5L, class = c("booltype", "bit")), lone = C(gl(3, 1), contr.sum)))
