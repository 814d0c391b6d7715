library(batchtools)

registry <- makeRegistry(file.dir = "registry", conf.file = NA)
registry$cluster.functions <- makeClusterFunctionsSlurm("slurm-simple", scheduler.latency = 0, fs.latency = 0)
batchMap(function(x) {
  if (x == 4) stop("meant to fail")
  if (x == 5) Sys.sleep(Inf)
  x^2
}, x = 1:5)
submitJobs(resources = list(ncpus = 1L, walltime = 600L, memory = 500L))
waitForJobs(1:4, sleep = 0.2)
killed <- killJobs(5)
cat("sum", reduceResults(`+`, findDone()), "errors", nrow(findErrors()), "killed", sum(killed$killed), "\n")
