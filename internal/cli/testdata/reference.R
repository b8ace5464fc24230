# Writes rows.csv, which is simulated, and reference.json: command lines with the values that R gives.
# Run it in this folder with Rscript. It needs MASS, sandwich, statmod, nnet, glmnet and jsonlite.
suppressMessages({library(splines); library(sandwich); library(statmod); library(glmnet)})
set.seed(1)
n <- 240
d <- data.frame(x = round(rnorm(n), 3), z = round(runif(n, 1, 9), 2), g = sample(c("a", "b", "c"), n, TRUE),
                h = sample(c("u", "v"), n, TRUE), w = round(runif(n, 0.6, 3), 1), f = sample(1:3, n, TRUE),
                site = sample(1:12, n, TRUE), trials = sample(5:20, n, TRUE), fold = rep(1:4, n / 4))
eta <- 0.4 * d$x + 0.08 * d$z + 0.4 * (d$g == "b") - 0.3 * (d$h == "v")
d$event <- rbinom(n, 1, plogis(2 * eta - 1))
d$wins <- rbinom(n, d$trials, plogis(eta - 2))
d$count <- rnbinom(n, mu = 6 * exp(0.5 * eta), size = 4)
d$amount <- round(rgamma(n, 8, 8 / (4 * exp(0.4 * eta))), 3)
d$class <- c("p", "q", "r")[apply(cbind(0, eta, d$x) - log(matrix(rexp(3 * n), n)), 1, which.max)]
write.csv(d, "rows.csv", row.names = FALSE, quote = FALSE)

cases <- list()
add <- function(name, steps, want, tolerance = 1e-6) {
  cases[[length(cases) + 1]] <<- list(name = name, steps = steps, want = want, tolerance = tolerance)
}
args <- function(formula, ..., command = "fit") c(command, "rows.csv", "--formula", formula, ...)
fit <- function(formula, family, data = d, ...) {
  m <- suppressWarnings(eval(substitute(glm(as.formula(formula), family, data, control = list(epsilon = 1e-15, maxit = 500), ...))))
  # The test on the deviance stops before the coefficients are exact.
  for (i in 1:12) m <- suppressWarnings(update(m, start = coef(m), formula = as.formula(formula), family = family, data = data))
  m
}
rows <- function(...) {
  columns <- lapply(list(...), unname)
  lapply(seq_along(columns[[1]]), function(i) lapply(columns, `[[`, i))
}
described <- function(m) {
  s <- coef(summary(m))
  want <- list(coefficients = rows(estimate = s[, 1], std_error = s[, 2]), deviance = deviance(m), null_deviance = m$null.deviance,
               df_residual = df.residual(m), dispersion = summary(m)$dispersion)
  if (is.finite(m$aic)) want <- c(want, aic = m$aic, log_likelihood = as.numeric(logLik(m)))
  want
}

for (link in c("logit", "probit", "cloglog", "cauchit", "log")) {
  add(paste("binomial", link), list(args("cbind(wins, trials - wins) ~ x + z + g", "--link", link)),
      described(fit("cbind(wins, trials - wins) ~ x + z + g", binomial(link))))
}
for (link in c("log", "identity", "inverse", "sqrt")) {
  power <- c(log = 0, identity = 1, inverse = -1, sqrt = 0.5)[[link]]
  l <- make.link(link)
  families <- list(gaussian = gaussian(l), gamma = Gamma(l), `inverse-gaussian` = inverse.gaussian(l),
                   poisson = poisson(l), `quasi-poisson` = quasipoisson(l), tweedie = tweedie(1.3, power),
                   `negative-binomial` = MASS::negative.binomial(3, l))
  for (name in names(families)) {
    formula <- paste(if (name %in% c("gaussian", "gamma", "inverse-gaussian")) "amount" else "count", "~ x + z + g")
    m <- fit(formula, families[[name]], weights = w, start = c(l$linkfun(6), 0, 0, 0, 0))
    want <- described(m)
    if (name == "negative-binomial") {
      want$dispersion <- 1
      want$coefficients <- rows(estimate = coef(m), std_error = sqrt(diag(vcov(m, dispersion = 1))))
    }
    extra <- list(tweedie = c("--power", "1.3"), `negative-binomial` = c("--theta", "3"))[[name]]
    add(paste(name, link), list(args(formula, "--family", name, "--link", link, "--weights", "w", extra)), want)
  }
}
m <- fit("event ~ x + g", binomial(), weights = w)
unrounded <- sum(d$w * dbinom(d$event, 1, fitted(m), log = TRUE)) # R's logLik rounds the weights.
add("weighted logistic", list(args("event ~ x + g", "--weights", "w")), modifyList(described(m), list(log_likelihood = unrounded, aic = 8 - 2 * unrounded)))
repeated <- d[rep(1:n, d$f), ]
add("frequencies", list(args("amount ~ ns(z, 3) + poly(x, 2)", "--family", "gamma", "--freq", "f")),
    described(fit("amount ~ ns(z, 3) + poly(x, 2)", Gamma("log"), repeated)))
add("exposure", list(args("count ~ x", "--family", "poisson", "--exposure", "w", "--offset", "x")),
    described(fit("count ~ x + offset(log(w) + x)", poisson())))
m <- MASS::glm.nb(count ~ x + g + offset(log(w)), d, control = glm.control(1e-13, 200))
add("theta", list(args("count ~ x + g", "--family", "negative-binomial", "--exposure", "w")), c(described(m), theta = m$theta))

for (right in c("ns(z, 1)", "ns(z, df = 2)", "ns(z, 5) + x", "ns(log(z), 4):g", "poly(z, 4) * h", "poly(x, 3, raw = TRUE)", "g/x", "x + x %in% g",
                "0 + x + g * h", "x:g + x:h", "g:h - 1", "(x + g + h)^3 - x:g:h", "h:x + g * x", "I(x * z) + sqrt(z) + exp(-x^2/2) + I(z > 5)",
                "relevel(factor(g), ref = 'c') + factor(site)", "z - 1", "x:I(z > 5)", "0 + I(z > 5) + g", "x + x:I(z > 5)", "I(x > 0):h - 1",
                "ns(z, 3)", "ns(x, 3)", "ns(w, 3)", "ns(amount, 3)", "ns(trials, 3)", "ns(z * (z > 4), 4)", "ns(z * (z < 5) + 5 * (z >= 5), 5)")) {
  formula <- paste("count ~", right)
  add(formula, list(args(formula, "--family", "poisson")), described(fit(formula, poisson())))
}

for (family in c("binomial", "gamma")) {
  response <- c(binomial = "event", gamma = "amount")[[family]]
  r <- list(binomial = binomial(), gamma = Gamma("log"))[[family]]
  formula <- paste(response, "~ z + x * g")
  m <- fit(formula, r)
  saved <- args(formula, "--family", family, "-o", "large.json")
  for (type in c("HC0", "HC1", "HC3")) {
    add(paste(family, type), list(args(formula, "--family", family, "--vcov", tolower(type))),
        list(coefficients = rows(std_error = sqrt(diag(vcovHC(m, type))))))
  }
  add(paste(family, "clusters"), list(args(formula, "--family", family, "--cluster", "site")),
      list(coefficients = rows(std_error = sqrt(diag(vcovCL(m, d$site, type = "HC0"))))))
  add(paste(family, "covariance"), list(saved, c("summary", "large.json", "--covariance")), list(covariance = unname(vcov(m))))

  test <- c(binomial = "Chisq", gamma = "F")[[family]]
  dropped <- suppressWarnings(drop1(m, test = test))[-1, ]
  add(paste(family, "drop1"), list(args(formula, "--family", family, "--test-terms")),
      list(terms = rows(name = rownames(dropped), df = dropped$Df, statistic = dropped[, 4], p_value = dropped[, 5])))
  both <- anova(fit(paste(response, "~ z"), r), m, test = test)
  add(paste(family, "anova"), list(saved, args(paste(response, "~ z"), "--family", family, "-o", "small.json"), c("compare", "large.json", "small.json")),
      list(df = both$Df[2], p_value = both[2, ncol(both)]))

  # The exact limits: R's confint interpolates them, to about four digits.
  X <- model.matrix(m)
  limit <- function(j, side) {
    rise <- function(b) {
      without <- glm.fit(X[, -j], m$y, offset = b * X[, j], family = r, start = coef(m)[-j], control = list(epsilon = 1e-14, maxit = 200))
      (without$deviance - deviance(m)) / summary(m)$dispersion - qchisq(0.9, 1)
    }
    uniroot(rise, coef(m)[j] + side * c(1, 2.5) * sqrt(vcov(m)[j, j]), tol = 1e-12)$root
  }
  add(paste(family, "profile"), list(args(formula, "--family", family, "--profile", "--level", "0.9")),
      list(coefficients = rows(conf_low = sapply(1:7, limit, -1), conf_high = sapply(1:7, limit, 1))))

  L <- rbind(c(0, 0, 0, 1, -2, 0, 0), c(0, 1, 0.5, 0, 0, 0, 0))
  off <- L %*% coef(m) - c(0, 0.1)
  wald <- drop(t(off) %*% solve(L %*% vcov(m) %*% t(L), off))
  add(paste(family, "Wald"), list(saved, c("test", "large.json", "g[b] = 2*g[c]", "z + .5 x - 0.1")),
      list(p_value = if (test == "F") pf(wald / 2, 2, df.residual(m), lower.tail = FALSE) else pchisq(wald, 2, lower.tail = FALSE)))

  add(paste(family, "residuals"), list(args(formula, "--family", family, "--residuals", "-")),
      lapply(list(deviance_residual = residuals(m), pearson_residual = residuals(m, "pearson"), leverage = hatvalues(m),
                  cooks_distance = cooks.distance(m)), function(v) unname(v[1:12])))

  mean.at <- function(b, column, values) {
    changed <- transform(d, g = factor(g))
    changed[[column]][] <- values
    mean(r$linkinv(model.matrix(as.formula(formula), changed) %*% b))
  }
  effects <- function(b) c((mean.at(b, "z", d$z + 1e-4) - mean.at(b, "z", d$z - 1e-4)) / 2e-4, (mean.at(b, "x", d$x + 1e-4) - mean.at(b, "x", d$x - 1e-4)) / 2e-4,
                           mean.at(b, "g", "b") - mean.at(b, "g", "a"), mean.at(b, "g", "c") - mean.at(b, "g", "a"))
  J <- sapply(1:7, function(j) (effects(coef(m) + 1e-4 * (1:7 == j)) - effects(coef(m) - 1e-4 * (1:7 == j))) / 2e-4)
  add(paste(family, "margins"), list(saved, c("margins", "large.json", "rows.csv")),
      list(effects = rows(estimate = effects(coef(m)), std_error = sqrt(diag(J %*% vcov(m) %*% t(J))))))
}

m <- fit("amount ~ ns(z, 3) + poly(x, 2) + g", Gamma("log"), d)
far <- data.frame(z = c(-3, 1.5, 5, 14), x = c(0, 4, -1, 1), g = c("a", "b", "c", "a"))
write.csv(far, "far.csv", row.names = FALSE, quote = FALSE)
p <- predict(m, far, se.fit = TRUE)
add("beyond the knots", list(args("amount ~ ns(z, 3) + poly(x, 2) + g", "--family", "gamma", "-o", "m.json"), c("predict", "m.json", "far.csv", "--interval")),
    list(linear = unname(p$fit), conf_high = unname(exp(p$fit + qt(0.975, df.residual(m)) * p$se.fit))))

m <- nnet::multinom(class ~ x + g, d, weights = f, trace = FALSE, reltol = 1e-16, maxit = 1000, Hess = TRUE)
add("multinomial", list(args("class ~ x + g", "--family", "multinomial", "--freq", "f")),
    list(coefficients = rows(estimate = c(t(coef(m))), std_error = sqrt(diag(vcov(m)))), deviance = deviance(m), aic = AIC(m)), 1e-5)

X <- model.matrix(~ x + z + g + h, d)[, -1]
factors <- c(0, 2, 1, 1, 1) # They sum to the number of columns, so glmnet leaves them as they are.
for (family in c("binomial", "poisson")) {
  response <- c(binomial = "event", poisson = "count")[[family]]
  formula <- paste(response, "~ x + z + g + h")
  m <- glmnet(X, d[[response]], family, d$w, alpha = 0.7, lambda = 0.03, penalty.factor = factors, thresh = 1e-20)
  add(paste(family, "elastic net"),
      list(args(formula, "--family", family, "--weights", "w", "--lambda", "0.03", "--l1-ratio", "0.7", "--standardize", "--penalty-factor", "x=0,z=2")),
      list(coefficients = rows(estimate = as.numeric(coef(m)))))
  grid <- glmnet(X, d[[response]], family, d$w, thresh = 1e-20)$lambda
  m <- cv.glmnet(X, d[[response]], d$w, family = family, foldid = d$fold, lambda = grid, thresh = 1e-20)
  add(paste(family, "cv"), list(args(formula, "--family", family, "--weights", "w", "--standardize", "--fold-column", "fold", command = "cv")),
      list(lambda_min = m$lambda.min, lambda_1se = m$lambda.1se, cv = rows(lambda = m$lambda[1:20], mean_deviance = m$cvm[1:20], std_error = m$cvsd[1:20])))
}
m <- glmnet(X, d$class, "multinomial", lambda = 0.01, standardize = FALSE, thresh = 1e-20)
add("multinomial lasso", list(args("class ~ x + z + g + h", "--family", "multinomial", "--lambda", "0.01", "--l1-ratio", "1")),
    list(coefficients = rows(estimate = unlist(lapply(coef(m), as.numeric)))))

wald <- function(m, V, tested) drop(coef(m)[tested] %*% solve(V[tested, tested], coef(m)[tested]))
m <- fit("count ~ x + g + z", poisson(), weights = w)
for (ways in list("site", c("site", "trials"), c("site", "trials", "fold"))) {
  V <- vcovCL(m, d[ways], type = "HC0")
  df <- min(sapply(d[ways], function(way) length(unique(way)))) - 1
  flags <- c("--family", "poisson", "--weights", "w", "--cluster", paste(ways, collapse = ","))
  name <- paste("clustered by", paste(ways, collapse = ", "))
  error <- sqrt(diag(V))
  statistics <- c(wald(m, V, 2), wald(m, V, 3:4) / 2, wald(m, V, 5))
  add(name, list(args("count ~ x + g + z", flags, "--test-terms")),
      list(coefficients = rows(std_error = error, p_value = 2 * pt(-abs(coef(m) / error), df), conf_low = coef(m) - qt(0.975, df) * error),
           terms = rows(statistic = statistics, p_value = pf(statistics, c(1, 2, 1), df, lower.tail = FALSE))))
  saved <- args("count ~ x + g + z", flags, "-o", "large.json")
  add(paste(name, "compared"), list(saved, args("count ~ z + x", flags, "-o", "small.json"), c("compare", "small.json", "large.json")),
      list(statistic = statistics[2], df = 2, df_residual = df))
  add(paste(name, "covariance"), list(saved, c("summary", "large.json", "--covariance")), list(covariance = unname(V)))
}
# The smaller model is no subset of the larger's terms, and has an offset.
m <- fit("amount ~ I(x - 1) + I(x^2) + I(x^3) + z", Gamma("log"))
V <- vcovHC(m, "HC1")
m$coefficients["z"] <- coef(m)["z"] - 0.05
add("robust comparison", list(args("amount ~ poly(x, 3) + z", "--family", "gamma", "--vcov", "hc1", "-o", "large.json"),
                              args("amount ~ x + offset(z / 20)", "--family", "gamma", "-o", "small.json"), c("compare", "small.json", "large.json")),
    list(statistic = wald(m, V, 3:5) / 3, df = 3, df_residual = df.residual(m)))
# Without the polynomial, the column that was aliased stands in for part of it.
add("robust terms with an aliased column", list(args("event ~ poly(x, 2, raw = TRUE) + I(x + x^2) + h", "--vcov", "hc0", "--test-terms")), local({
  m <- fit("event ~ I(x + x^2) + x + h", binomial())
  list(terms = rows(df = c(1, 1), statistic = sapply(3:4, function(j) wald(m, vcovHC(m, "HC0"), j))))
}))
small <- fit("count ~ x", MASS::negative.binomial(2))
m <- MASS::glm.nb(count ~ x + g, d, control = glm.control(1e-13, 200))
add("freed theta", list(args("count ~ x", "--family", "negative-binomial", "--theta", "2", "-o", "small.json"),
                        args("count ~ x + g", "--family", "negative-binomial", "-o", "large.json"), c("compare", "small.json", "large.json")),
    list(df = 3, statistic = 2 * as.numeric(logLik(m) - logLik(small))))

# Effects, from the model written with the step as a column of its own.
for (link in c("logit", "probit", "cloglog", "cauchit")) {
  stepped <- transform(d, high = as.numeric(z > 5))
  formula <- wins / trials ~ x * high + log(z):x + event
  m <- fit(formula, binomial(link), stepped, weights = trials)
  mean.at <- function(b, column, values) weighted.mean(m$family$linkinv(model.matrix(formula, replace(stepped, column, values)) %*% b), d$trials)
  slope <- function(b, column) (mean.at(b, column, d[[column]] + 1e-4) - mean.at(b, column, d[[column]] - 1e-4)) / 2e-4
  effects <- function(b) c(slope(b, "x"), slope(b, "z"), mean.at(b, "high", 1) - mean.at(b, "high", 0), mean.at(b, "event", 1) - mean.at(b, "event", 0))
  J <- sapply(1:6, function(j) (effects(coef(m) + 1e-4 * (1:6 == j)) - effects(coef(m) - 1e-4 * (1:6 == j))) / 2e-4)
  add(paste(link, "margins of a step"),
      list(args("wins ~ x * I(z > 5) + log(z):x + event", "--trials", "trials", "--link", link, "-o", "m.json"), c("margins", "m.json", "rows.csv")),
      list(effects = rows(name = c("x", "z", "I(z > 5)", "event"), kind = rep(c("slope", "change"), each = 2),
                          estimate = effects(coef(m)), std_error = sqrt(diag(J %*% vcov(m) %*% t(J))))))
}
m <- nnet::multinom(class ~ x + I(x^2) + h, d, trace = FALSE, reltol = 1e-16, maxit = 1000, Hess = TRUE)
shares <- function(b, x) {
  odds <- exp(cbind(0, cbind(1, x, x^2, d$h == "v") %*% matrix(b, 4)))
  colMeans(odds / rowSums(odds))
}
effects <- function(b) (shares(b, d$x + 1e-4) - shares(b, d$x - 1e-4)) / 2e-4
b <- c(t(coef(m)))
J <- sapply(1:8, function(j) (effects(b + 1e-4 * (1:8 == j)) - effects(b - 1e-4 * (1:8 == j))) / 2e-4)
add("multinomial margins", list(args("class ~ x + I(x^2) + h", "--family", "multinomial", "-o", "m.json"), c("margins", "m.json", "rows.csv")),
    list(effects = rows(estimate = effects(b), std_error = sqrt(diag(J %*% vcov(m) %*% t(J))))), 1e-5)

lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(11))
writeLines(c("[", paste0(lines, c(rep(",", length(lines) - 1), "")), "]"), "reference.json")
