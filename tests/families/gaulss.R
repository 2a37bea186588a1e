# Records gaulss.json, which test_multi_predictor.py reads. Run it in this folder.
library(mgcv)
set.seed(1)
n <- 300
d <- data.frame(x = runif(n), z = runif(n), v = runif(n), e = rnorm(n))
d$g <- factor(rep(c("a", "b", "c"), 100))
d$id <- factor(rep(1:30, each = 10))
d$y <- sin(6 * d$x) + (d$g == "b") + 0.4 * sin(as.integer(d$id)) + d$e * exp(sin(5 * d$z) + d$x * d$v - 1)

cases <- list(
  smooths = list(formula = c("y ~ s(x)", "~s(z)")),
  terms = list(formula = c("y ~ s(x) + g + offset(v)", "~s(z) + g + offset(x/2)")),
  tensor = list(formula = c("y ~ s(x) + g", "~te(z, x, k = c(5, 3))")),
  random = list(formula = c('y ~ s(x, k = 6) + g + s(id, bs = "re")', "~s(z, k = 4)")),
  cubic = list(formula = c('y ~ s(x, bs = "cr") + g', '~s(z, bs = "cr")')),
  constant = list(formula = c("y ~ s(x) + g", "~1")),
  linear = list(formula = c("y ~ x + g", "~z")),
  fixed = list(formula = c("y ~ s(x) + g", "~s(z)"), sp = c(0.5, 2)),
  select = list(formula = c("y ~ s(x) + g", "~s(z)"), select = TRUE),
  gamma = list(formula = c("y ~ s(x)", "~s(z)"), gamma = 1.5)
)
answers <- lapply(cases, function(case) {
  m <- do.call(gam, c(list(lapply(case$formula, as.formula, env = globalenv()), gaulss(), d), case[-1]))
  new <- d[1:4, ]
  list(
    arguments = case, names = names(coef(m)), coefficients = unname(coef(m)),
    errors = unname(sqrt(diag(vcov(m)))), edf = unname(m$edf), sp = as.list(m$sp),
    score = unname(m$gcv.ubre), logLik = as.numeric(logLik(m)), AIC = AIC(m),
    link = predict(m, new, se.fit = TRUE), response = predict(m, new, "response", se.fit = TRUE),
    residuals = unname(residuals(m)[1:4]),
    printed = capture.output(m), summary = capture.output(summary(m))
  )
})
jsonlite::write_json(answers, "gaulss.json", auto_unbox = TRUE, digits = I(10))
