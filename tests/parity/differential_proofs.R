# What the reasons ask of R to prove a cause. Each works on the case's data `d` and R's fit `m`.
contr.exact <- function(...) zapsmall(contr.poly(...), 15)

# poly, learned from the values that each variable has.
.complete.poly <- function(x, ..., coefs = NULL) {
  given <- list(x, ...)
  if (is.null(coefs) && !isTRUE(given$raw)) {
    is.variable <- lengths(given) == length(x)
    learn <- function(v) attr(do.call(stats::poly, c(list(v[!is.na(v)]), given[!is.variable])), "coefs")
    coefs <- if (sum(is.variable) > 1) lapply(given[is.variable], learn) else learn(x)
  }
  structure(stats::poly(x, ..., coefs = coefs), coefs = coefs, class = c("poly", "matrix"))
}

# C, on just the levels that the fit used, so that R has none to drop.
.narrow.C <- function(used) {
  force(used)
  function(f, scheme) stats::C(factor(f, used[[deparse(sys.call())]]), scheme)
}

# A glm moved to other estimates, in which 0 stands for an aliased one.
.with.estimates <- function(m, estimates) {
  m$coefficients[] <- ifelse(is.na(m$coefficients) & estimates == 0, NA, estimates)
  m$linear.predictors <- drop(model.matrix(m) %*% estimates) + if (is.null(m$offset)) 0 else m$offset
  m$fitted.values <- m$family$linkinv(m$linear.predictors)
  m$deviance <- sum(m$family$dev.resids(m$y, m$fitted.values, m$prior.weights))
  m
}

# The deviance of the best intercept beside the offset, by a search that can't run off.
.null.deviance <- function(m) {
  deviance <- function(b) sum(m$family$dev.resids(m$y, m$family$linkinv(b + m$offset), m$prior.weights))
  optimize(deviance, m$family$linkfun(weighted.mean(m$y, m$prior.weights)) - rev(range(m$offset)), tol = 1e-10)$objective
}

.weights <- function(m) {
  if (!inherits(m, "rpart") && !is.null(m$prior.weights)) return(setNames(m$prior.weights, rownames(m$model)))
  labels <- if (inherits(m, "rpart")) names(m$where) else rownames(m$model)
  setNames(if (is.null(m$call$weights)) rep(1, length(labels)) else d[labels, "w"], labels)
}

.is.perfect <- function(m) {
  counts <- .weights(m) > 0
  y <- if (inherits(m, "glm")) m$y else model.response(m$model)
  max(abs(y - m$fitted.values)[counts]) <= 1e-8 * if (any(y[counts] != 0)) max(abs(y[counts])) else 1
}

.unpenalised <- function(m) m$nsdf + sum(sapply(m$smooth, function(s) if (s$fixed) s$df else s$null.space.dim))

# Whether one model's columns span the other's, and the difference of their offsets.
.is.nested <- function(a, b) {
  offset <- function(m) if (is.null(m$offset)) 0 else m$offset
  rank <- function(...) qr(cbind(...)[.weights(b) > 0, , drop = FALSE])$rank
  rank(model.matrix(a), model.matrix(b), offset(a) - offset(b)) == max(a$rank, b$rank)
}

# A variable's values in the rows that count.
.counted <- function(m, variable) {
  w <- .weights(m)
  eval(str2lang(variable), d)[match(names(w)[w > 0], rownames(d))]
}

# The tree with xerror and xstd worked out afresh: a tree grown and pruned for each fold predicts its rows.
.revalidated <- function(m) {
  if (!m$control$xval) return(m)
  w <- .weights(m); used <- d[names(w), , drop = FALSE]; n <- length(w)
  used[] <- lapply(used, function(v) if (is.character(v)) factor(v) else v)
  cps <- m$cptable[, "CP"]
  typical <- pmax(c(10 * cps[1], sqrt(cps[-1] * cps[-length(cps)])), m$control$cp)
  risk <- m$frame$dev[1]
  share <- function(kept) vapply(seq_along(m$parms$prior), function(k) sum(w[kept & m$y == k]), 0) / sum(w)
  worth <- if (m$method == "class") ifelse(share(TRUE) > 0, m$parms$prior / share(TRUE), 0)
  loss <- function(predicted) switch(m$method,
    anova = (m$y - predicted)^2,
    class = worth[m$y] * (m$y != predicted),
    poisson = 2 * (dpois(m$y[, 2], m$y[, 2], TRUE) - dpois(m$y[, 2], predicted * m$y[, 1], TRUE)))
  set.seed(1)
  folds <- sample(rep(seq_len(m$control$xval), length.out = n))
  errors <- matrix(0, n, length(cps))
  for (fold in unique(folds)) {
    kept <- folds != fold
    call <- m$call
    call$data <- used; call$subset <- kept; call$xval <- 0; call$cp <- 0
    if (m$method == "class") {
      mass <- worth * share(kept)
      if (sum(mass > 0) == 1) { errors[!kept, ] <- loss(which.max(mass))[!kept]; next }
      prior <- round(mass[seq_len(max(m$y[kept]))] / sum(mass) * 2^50) / 2^50  # to sum to exactly 1
      prior[which.max(prior)] <- max(prior) + 1 - sum(prior)
      call$parms <- list(prior = prior, split = c("gini", "information")[m$parms$split])
    }
    tree <- eval(call)
    own.risk <- sum((w * loss(tree$frame$yval[1]))[kept])
    for (j in seq_along(cps)) {
      pruned <- if (own.risk > 0) prune(tree, typical[j] * risk * sum(w[kept]) / sum(w) / own.risk) else tree
      errors[!kept, j] <- loss(predict(pruned, used, type = "vector"))[!kept]
    }
  }
  total <- colSums(w * errors)
  m$cptable[, "xerror"] <- total / risk
  m$cptable[, "xstd"] <- sqrt(pmax(colSums(w * errors^2) - total^2 / sum(w), 0)) / risk
  m
}
