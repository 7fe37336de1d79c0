// Shares a fixed number of cores between computations.
//
// Each party, which is a tenant, gets an equal share of the cores, or less if it can use no more. Within
// that, spare cores go to the computations whose loops can use them, in equal shares. When there are more
// computations than cores, each runs on one, and the one that has had the least time goes next; the time of a
// party with many counts for more. A newcomer has had the least, so it takes a core at the end of the chunk
// under way.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <vector>

#include "server/physics/parallel/executor.h"
#include "server/session/clock.h"

namespace orrery {

class Scheduler {
 public:
  class Party {
    friend class Scheduler;

    bool IsOverShare() const { return claims_ > share_ + 1e-9; }
    // How many times a turn counts.
    double Dearness() const { return std::max(claims_ / share_, 1.0); }

    int claims_ = 0, demand_ = 0;  // that run or wait, and the cores that they could use
    double share_ = 1;
    int spare_ = 0, running_ = 0;  // while cores are being dealt
  };

  // One computation's hold on cores. It holds none before its first Acquire, and none after Release.
  class Claim final : public CoreSource {
   public:
    Claim(Scheduler& scheduler, Party& party) : scheduler_(scheduler), party_(party) {}
    ~Claim() override { Release(); }
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

    int Acquire(int wanted) override;
    bool ShouldYield() const override;
    void Release();

    // How long it has held a core or more.
    Clock::duration busy_time(Clock::time_point now = Clock::now()) const;

   private:
    friend class Scheduler;

    Clock::duration Charge(Clock::duration turn) const {
      return std::chrono::duration_cast<Clock::duration>(party_.Dearness() * turn);
    }

    Scheduler& scheduler_;
    Party& party_;
    std::condition_variable admitted_;

    // Written under the scheduler's mutex, and by other threads only while this claim's own waits.
    int held_ = 0;
    int wanted_ = 1;            // the most that it has asked for since it last held none
    Clock::time_point since_;   // when its turn began
    Clock::duration busy_{};    // before this turn
    Clock::duration charge_{};  // its place in the queue

    std::atomic<int> allowed_ = 1;
    std::atomic<Clock::time_point> turn_ends_ = Clock::time_point::max();
  };

  explicit Scheduler(int cores) : cores_(cores), free_(cores) {}

  int cores() const { return cores_; }
  int busy_cores() const { return cores_ - free_; }

 private:
  int Renew(Claim& claim, int wanted);
  void Join(Claim& claim);
  void EndTurn(Claim& claim);
  void ShareAmongParties();
  int DealTeams();
  void Rebalance();

  const int cores_;
  std::mutex mutex_;
  std::atomic<int> free_;
  std::vector<Party*> parties_;  // that have claims
  std::vector<Claim*> running_;
  std::multimap<Clock::duration, Claim*> waiting_;  // by charge
  Clock::duration least_charge_{};                  // among the latest turns
};

}  // namespace orrery
