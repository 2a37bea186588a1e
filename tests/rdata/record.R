# Writes the files that test_rdata.py reads, and the text that R prints for them.
# Run it from this folder.
options(width = 80)
kinds <- data.frame(
  x = c(1.5, NA, 3, 100.25, -7, 12345.678, 8, 9), i = c(1L, 2L, NA, 4:8), falling = 8:1,
  f = factor(c("a", "b", NA, "a", "c", "d", "e", "long level"), c("e", "d", "c", "b", "a", "long level")),
  o = ordered(c(1, 2, 3, 1, 2, 3, 1, 2), 1:4, c("low", "mid", "high", "unused")),
  l = c(TRUE, FALSE, NA, rep(TRUE, 5)), all = TRUE,
  s = c("é", iconv("ü", "UTF-8", "latin1"), "牛", "", "NA", "f", "g", NA),
  spelt = as.character(c(1e5, 0.1 + 0.2, NA, 1:5)),
  day = as.Date("2020-01-01") + c(0, 1, 5, NA, 100, 200, 300, -30000),
  time = as.POSIXct("2020-01-01 10:00:00", tz = "Europe/Paris") + c(0, 1, 5, NA, 100, 200, 300, 1e5) * 61,
  span = as.difftime(c(1:7, NA), units = "days"), many = factor(letters[1:8]),
  holed = factor(c(letters[c(1, 2, 2, 3:6)], NA), letters[1:7]), none = NA_real_, unknown = NA,
  inf = c(Inf, 1:7), tiny = c(1e-9, 1:6, 1000), wide = c(1e-3, 1:6, 1e5), 牛乳 = 1:8 * 123456,
  a_name_that_is_longer_than_its_column = 1:8, row.names = letters[1:8])
nested <- data.frame(a = 1:3, a = 4:6, check.names = FALSE)
nested$z <- scale(1:3); nested$m <- matrix(1:6, 3); nested$items <- list(1, "a", NULL)
nested$kept <- addNA(factor(c("u", NA, "u"))); nested$sorted <- sort(c(3, 1, 2))
others <- list(
  named = c(a = 1, b = 2), matrix = matrix(1:6, 2), nothing = NULL, formula = y ~ x,
  labelled = matrix(1:4, 2, dimnames = list(c("r", "s"), c("u", "v"))), counts = table(c("a", "b", "a")),
  sparse = Matrix::sparseMatrix(c(1, 2), c(3, 1), x = c(5, 7)), some = iris[c(3, 60), ], empty = iris[0, ],
  tibble = tibble::tibble(x = 1:2), table = data.table::data.table(day = data.table::as.IDate("2021-02-03")))
helper <- function(x) x
save(kinds, nested, others, helper, file = "files/workspace.RData")
for (how in c("bzip2", "xz")) saveRDS(kinds, paste0("files/", how, ".rds"), compress = how)
saveRDS(kinds, "files/ascii.rds", ascii = TRUE)
saveRDS(kinds, "files/version2.rds", version = 2)
saveRDS(rawToChar(as.raw(c(0x63, 0x61, 0x66, 0xe9))), "files/windows.rds", version = 2)

# The files that the docstrings read.
visits <- data.frame(
  weight = c(61.5, NA, 80), dose = ordered(c("low", "high", "low"), c("low", "medium", "high")),
  smoker = c(TRUE, NA, FALSE), day = as.Date("2024-03-01") + 0:2)
save(visits, file = "files/clinic.RData"); saveRDS(visits, "files/visits.rds")

shown <- function(x) paste(capture.output(print(x)), collapse = "\n")
given <- c("a b", "1a", "_a", ".1", ".a", "", "if", "NA", NA, "é", "a-b", "a b", "a.b", "TRUE", "...",
           "x_1", "a.b.1", "NA_integer_", "²", "牛", "हिंदी", "50%", " pad ", "a·b")
jsonlite::write_json(pretty = TRUE, auto_unbox = TRUE, path = "files/answers.json", list(
  columns = lapply(kinds, function(column) shown(summary(column))),
  frames = lapply(list(kinds = kinds, empty = kinds[0, 1:8], iris = iris, airquality = airquality,
                       mtcars = mtcars), function(d) shown(summary(d))),
  fewer = shown(summary(kinds[c("x", "f")], maxsum = 3, digits = 2)),
  rounded = shown(summary(kinds$x, digits = 3)),
  names = list(given = given, plain = make.names(given), unique = make.names(given, TRUE),
               dotted = make.names(given, allow_ = FALSE))))
