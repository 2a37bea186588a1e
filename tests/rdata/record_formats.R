# Writes the files that test_formats.py reads. Run it from this folder.
visits <- readRDS("files/visits.rds")
at <- function(name) file.path("files", name)

# An object of every type that isn't data, between two frames.
first <- last <- visits
compiled <- compiler::cmpfun(function(x, by = 2) {
  for (i in 1:3) x <- switch(class(x), numeric = sapply(x, function(v = 1) v * by), x)
  x
})
annotated <- compiler::compile(structure(quote(f(x + 1, k = 2)), note = 1))
cycle <- new.env(); cycle$self <- cycle; cycle$value <- 7
unhashed <- (function(a, ...) environment())(1, 2, b = 3)
primitives <- list(sum, `if`, emptyenv(), baseenv(), .BaseNamespaceEnv, quote(expr = ), expression(a + 1))
namespace <- asNamespace("utils")
package <- as.environment("package:stats")
pointer <- new("externalptr")
weak <- rlang::new_weakref(cycle, 1)
shared <- list(pointer, weak, cycle, namespace, package)
formula <- y ~ log(x, base = 2)
setClass("Slots", representation(x = "numeric", nothing = "NULL"))
slots <- new("Slots", x = 1.5)
setClass("Framed", contains = "data.frame")
framed <- new("Framed", visits)
bytes <- as.raw(c(0, 7, 255))
numbers <- c(1 + 2i, NA)
doubles <- c(0.1, NA, NaN, Inf, -Inf, 1e-300)
text <- rep(c("a b\n\t\"\\?'\u00e9\u0001", "", NA, "NA"), 10)
pairs <- pairlist(a = 1, b = "two")
delayedAssign("forced", 1 + 2); invisible(forced)
delayedAssign("unforced", stop("never run"))
kept <- c("first", "compiled", "annotated", "cycle", "unhashed", "primitives", "namespace", "package",
          "pointer", "weak", "shared", "formula", "slots", "framed", "bytes", "numbers", "doubles",
          "text", "pairs", "forced", "unforced", "last")
store <- function(name, ...) suppressWarnings(save(list = kept, file = at(name), eval.promises = FALSE, ...))
store("types.RData")
store("types_version2.RData", version = 2, compress = "bzip2")
store("types_ascii.RData", ascii = TRUE, compress = "xz")
writeBin(serialize(doubles, NULL, ascii = NA), at("hexadecimal.rds"))
suppressWarnings(save(visits, file = at("version1.RData"), version = 1))
writeBin(serialize(visits, NULL, xdr = FALSE), at("native.rds"))
saveRDS(visits, at("zstd.rds"), compress = "zstd")
saveRDS(list(cycle, cycle, visits), at("persistent.rds"), refhook = function(x) c("a", "name"))
connection <- gzfile(at("twice.rds"), "wb"); saveRDS(visits, connection); saveRDS(1, connection); close(connection)

deep <- 1; for (i in 1:5000) deep <- list(deep)
long_call <- Reduce(function(a, b) call("+", a, b), rep(list(quote(x)), 5000))
long_pairs <- as.pairlist(vector("list", 20000))
save(deep, long_call, long_pairs, visits, file = at("deep.RData"), compress = "xz")

# Models, in which byte code and environments abound.
fit <- glm(am ~ wt, binomial, mtcars)
save(first, fit, last, file = at("model.RData"), compress = "xz")

# Objects that can't be converted, beside some that can.
endless <- 1:1e15
broken <- structure(1:3, levels = "a", class = "factor")
holder <- list(good = 1, broken = broken)
windows <- rawToChar(as.raw(c(0x63, 0x61, 0x66, 0xe9)))
partly <- data.frame(n = 1:2)
partly$moment <- clock::as_sys_time(as.Date("2020-01-01") + 0:1)
booster <- xgboost::xgb.train(list(nthread = 1), xgboost::xgb.DMatrix(cbind(1:4 / 2), label = 1:4), 1)
save(endless, broken, holder, windows, partly, booster, visits, file = at("unusable.RData"))

marked <- function(x, mark) `Encoding<-`(rawToChar(as.raw(x)), mark)
saveRDS(c(marked(c(0x80, 0x81, 0xe9), "latin1"), marked(c(0x61, 0xe9), "bytes"), marked(0xe9, "UTF-8")),
        at("marks.rds"))
