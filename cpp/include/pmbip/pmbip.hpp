// The whole public interface.
#pragma once

#include "pmbip/compare.hpp"
#include "pmbip/exclusive.hpp"
#include "pmbip/execution.hpp"
#include "pmbip/forecaster.hpp"
#include "pmbip/history.hpp"
#include "pmbip/identifiability.hpp"
#include "pmbip/infer.hpp"
#include "pmbip/information.hpp"
#include "pmbip/model.hpp"
#include "pmbip/online.hpp"
#include "pmbip/options.hpp"
#include "pmbip/posterior.hpp"
#include "pmbip/prior.hpp"
#include "pmbip/simulate.hpp"
#include "pmbip/stability.hpp"
