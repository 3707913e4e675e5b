#include "health/steps.h"

#include <cmath>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/testing.h"

namespace muster::health {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Steps = std::vector<std::int64_t>;

Steps steps_in(const std::vector<std::string>& writes, const std::string& pattern = "") {
  StepReader reader(pattern);
  Steps steps;
  for (const std::string& bytes : writes) {
    if (const auto step = reader.read(bytes, Millis(0)).step) steps.push_back(*step);
  }
  return steps;
}

/// As tqdm draws it.
std::string bar(std::string_view title, int count, int total, std::string_view postfix = "") {
  return fmt::format("\r{}{}{:3}%|█▏        | {}/{} [00:03<00:22,  4.00it/s{}]", title,
                     title.empty() ? "" : ": ", 100 * count / total, count, total, postfix);
}

std::string keras_bar(int count, int total) {
  return fmt::format(
      "\b\b\b\r\x1b[1m{:3}/{}\x1b[0m \x1b[32m━━\x1b[0m\x1b[37m━━━\x1b[0m \x1b[1m3s\x1b[0m "
      "25ms/step "
      "- loss: 0.31",
      count, total);
}

Reading reading_of(const std::string& bytes) { return StepReader("").read(bytes, Millis(0)); }

TEST(Losses, AreTheTrainingsOwn) {
  for (const std::string& line :
       {std::string("step 12 loss 2.5\n"), std::string("{'loss': '2.5', 'epoch': 0.02}\n"),
        std::string(" iteration 12/ 100 | lm loss: 2.500000E+00 | loss scale: 1.0 |\n"),
        std::string("step 12: val loss 9, train/loss=2.5\n"), bar("", 12, 100, ", loss=2.5")}) {
    EXPECT_EQ(reading_of(line).loss, 2.5) << line;
  }
  for (const char* line : {"{'eval_loss': 2.5}\n", "validation loss 2.5\n", "loss scale: 65536\n",
                           "{'train_runtime': 9, 'train_loss': 2.5}\n", "step 12 loss 2."}) {
    EXPECT_EQ(reading_of(line).loss, std::nullopt) << line;
  }
  EXPECT_TRUE(std::isnan(reading_of("step 12 loss nan\n").loss.value()));
}

TEST(TotalSteps, AreTakenUnlessTheyAreAnEpochs) {
  EXPECT_EQ(reading_of("step 12/1,000 loss 2.5\n").total_steps, 1000);
  EXPECT_EQ(reading_of(" iteration       12/    100 | lm loss: 2.5\n").total_steps, 100);
  EXPECT_EQ(reading_of("epoch 1 step 12/100 loss 2.5\n").total_steps, std::nullopt);
  EXPECT_EQ(reading_of("step 12 loss 2.5, shard 3/8\n").total_steps, std::nullopt);
}

TEST(Steps, AreFoundInTheUsualLines) {
  for (const char* line : {
           "step 12 loss 3.4",
           "step 12",
           "step=12",
           "Step 12/100",
           "step   12 / 100  loss 3.4",
           "Step 12 of 100 done",
           "Step [12/100], Loss: 0.3",
           "iter 12: loss 3.4012, time 25.1ms, mfu 31.2%",
           "step 12: train loss 1.9, val loss 2.0",
           "rank 1 step 12 loss nan",
           "epoch 3 | step 12 | lr 3e-4",
           "Training loss (for one batch) at step 12: 1.25",
           R"({"step": 12, "loss": 3.4})",
           "train/step=12 train/loss=3.4",
           "INFO [checkpoint.py:88] global_step 12, loss 3",
           "Iter #12: 151.3 img/sec per GPU",
           "[1,0]<stdout>:Iter #12: 151.3 img/sec per GPU",
           ("[2023-07-25 21:03:21,037] [INFO] [logging.py:96:log_dist] [Rank 0] step=12, "
            "skipped=0, "
            "lr=[2e-06], mom=[[0.9, 0.95]]"),
           ("[INFO] [timer.py:215:stop] epoch=0/micro_step=48/global_step=12, "
            "RunningAvgSamplesPerSec=7.8"),
           "steps: 12 loss: 3.2 iter time (s): 0.5 samples/sec: 64",
           (" [2025-01-02 03:04:05] iteration       12/   10000 | consumed samples:          768 | "
            "elapsed time per iteration (ms): 4103.1 |"),
           ("[rank0]:[titan] 2025-01-02 03:04:05,678 - root - INFO - \x1b[31mstep: 12  "
            "\x1b[32mloss:  "
            "7.9312  \x1b[38;2;180;60;0mgrad_norm:  1.2\x1b[39m"),
       }) {
    EXPECT_THAT(steps_in({std::string(line) + "\n"}), ElementsAre(12)) << line;
  }
  EXPECT_THAT(steps_in({"step 12,000 loss 3\r\n"}), ElementsAre(12000));
}

TEST(Steps, AreNotFoundInLinesThatOnlyMentionOne) {
  for (const char* line : {
           "resuming from step 40",
           "saved checkpoint at step 40",
           "Saving step 40 to /ckpt/40",
           "step 40: saved checkpoint 3",
           "  successfully saved checkpoint from iteration     40 to /ckpt",
           "  Continuing training from global step 40",
           "Training starts at step 1",
           " validation loss at iteration 40 | lm loss value: 3.1E+00 |",
           "Evaluating iter 3/10",
           "\x1b[33mvalidate step: 40  \x1b[32mloss:  7.1",
           "max_steps 1000",
           "warmup_steps: 100",
           "  Total optimization steps = 1,000",
           "  train_iters ..................... 1000",
           "  step: 5",
           R"(    "step": 5,)",
           "Namespace(lr=0.1, step=10)",
           "+ python train.py --step 5",
           "Step 3/9 : RUN pip install torch==2.9",
           "STEP 3/9: COPY . /app2",
           "Step 1: prepare the data",
           "rank=0 time (ms) | forward: 652.41 | step: 1172.13",
           "mean step 12 ms",
           "wrote /ckpt/step-40/model.pt",
           "timestep 12",
           "step 99999999999999999999",
           "   ━━━━━━━━━━━━━━━━━━━━ 12.3/797.1 MB 45.1 MB/s eta 0:00:18",
           "{'eval_loss': 2.9, 'eval_runtime': 3.1, 'epoch': 1.0}",
       }) {
    StepReader reader("");
    const Reading reading = reader.read(std::string(line) + "\n", Millis(0));
    EXPECT_EQ(reading.step, std::nullopt) << line;
    EXPECT_TRUE(reading.shows_life) << line;
  }
}

TEST(Steps, AreTheSameWhereverTheOutputIsCut) {
  const std::string output = "\x1b[31mstep: 120\x1b[0m loss 3\nstep 130: saved checkpoint\n" +
                             bar("Training", 140, 200) + bar("Training", 150, 200);
  std::vector<std::string> bytes;
  for (const char c : output) bytes.emplace_back(1, c);
  EXPECT_THAT(steps_in(bytes), ElementsAre(120, 140, 150));
  EXPECT_THAT(steps_in({output}), ElementsAre(150));
}

TEST(Steps, AreFoundInEachShapeOfTqdm) {
  for (const char* drawn : {
           "\r 12%|#2        | 12/100 [00:03<00:22,  4.00it/s]",
           "\r 12% 12/100 [1:52:09<20:27:23,  3.33s/it]",
           "\r12it [00:30,  2.50s/it, loss=3]",
           "\rTrain: 12batch [00:30,  2.50s/batch]",
           "\rrun-7:  12%|#2  | 12/100 [00:03<00:22,  4.00it/s, loss=3.1]",
       }) {
    EXPECT_THAT(steps_in({drawn}), ElementsAre(12)) << drawn;
  }
}

TEST(Steps, AreNotFoundInOtherBars) {
  EXPECT_THAT(steps_in({bar("Loading checkpoint shards", 2, 4), bar("Fetching 4 files", 3, 4),
                        bar("Evaluating", 5, 9, ", loss=3"), bar("Epoch 1 [val]", 6, 9),
                        bar("", 0, 9), "\rMap:  12%|#2  | 12/100 [00:03<00:22,  4.00 examples/s]",
                        "\rGenerating train split: 1000 examples [00:01, 900.1 examples/s]",
                        "\rtrain.bin:  12%|#2  | 120M/1.00G [00:03<00:22, 40.0MB/s]",
                        "\r 12%|#2  | 12.0M/100M [00:03<00:22, 4.00MB/s]", keras_bar(5, 10)}),
              IsEmpty());
}

TEST(Steps, FollowHuggingFacesTrainerThroughItsEvaluations) {
  EXPECT_THAT(steps_in({bar("", 0, 100), bar("", 1, 100), bar("", 2, 100),
                        // An evaluation, below the training bar.
                        "\n", bar("", 0, 8), "\x1b[A", "\n", bar("", 5, 8), "\x1b[A",
                        "\r   \r{'loss': 2.9, 'learning_rate': 5e-05, 'epoch': 0.02}\n",
                        bar("", 2, 100), bar("", 100, 100), "\n",
                        // One more after training.
                        bar("", 0, 30), bar("", 7, 30)}),
              ElementsAre(1, 2, 100));
}

TEST(Steps, ComeFromTheTrainersEpochsWhereItDrawsNoBar) {
  EXPECT_THAT(steps_in({"{'loss': 2.9, 'learning_rate': 5e-05, 'epoch': 0.02}\n",
                        "{'loss': 2.8, 'learning_rate': 5e-05, 'epoch': 0.02}\n",
                        "{'loss': '2.7', 'grad_norm': '1.1', 'epoch': '1.5'}\n"}),
              ElementsAre(20, 21, 1500));
}

TEST(Steps, AreEpochsWhereNothingFinerIsPrinted) {
  EXPECT_THAT(steps_in({"resuming from epoch 2, loss 0.4\n", "Epoch 3/40 loss 0.3\n",
                        "Train Epoch: 4 [640/60000 (1%)]\tLoss: 0.2\n", "epoch 5\n"}),
              ElementsAre(3, 4));
  EXPECT_THAT(steps_in({"step 70 loss 0.3\n", "Epoch 3 loss 0.3\n"}), ElementsAre(70));
}

TEST(Steps, CountOnAcrossLightningsEpochs) {
  EXPECT_THAT(steps_in({bar("Sanity Checking DataLoader 0", 1, 2),
                        "\rTraining: |          | 0/? [00:00<?, ?it/s]", bar("Epoch 0", 1, 50),
                        bar("Epoch 0", 50, 50, ", v_num=0"), "\n",
                        bar("Validation DataLoader 0", 3, 9), "\x1b[A", bar("Epoch 0", 50, 50),
                        bar("Epoch 0", 0, 50), bar("Epoch 1", 0, 50), bar("Epoch 1", 1, 50)}),
              ElementsAre(1, 50, 51));
  EXPECT_THAT(steps_in({bar("Epoch 3", 7, 50)}), ElementsAre(157)) << "as after a restart";
}

TEST(Steps, CountOnAcrossEpochsOfOtherKinds) {
  EXPECT_THAT(steps_in({bar("Epoch 1/3", 50, 50), bar("Epoch 2/3", 1, 50)}), ElementsAre(50, 51));
  EXPECT_THAT(steps_in({bar("Epoch 0/2", 50, 50), bar("Epoch 1/2", 1, 50)}), ElementsAre(50, 51));
  EXPECT_THAT(steps_in({bar("Epoch 0", 50, 500), bar("Epoch 1", 51, 500)}), ElementsAre(50, 51));
  EXPECT_THAT(steps_in({"\rEpoch 0: |   | 70/? [00:03<00:00,  4.00it/s]",
                        "\rEpoch 1: |   | 2/? [00:03<00:00,  4.00it/s]"}),
              ElementsAre(70, 72));
}

TEST(Steps, FollowKeras) {
  EXPECT_THAT(steps_in({"Epoch 1/3\n", keras_bar(5, 100), keras_bar(100, 100), "\nEpoch 2/3\n",
                        "\r  7/100 [=>......] - ETA: 3s - loss: 0.3", "\n",
                        "100/100 - 3s - 25ms/step - loss: 0.3\n", keras_bar(4, 20)}),
              ElementsAre(5, 100, 107, 200));
}

TEST(Steps, OutrankAnEvaluationBarWithNoName) {
  EXPECT_THAT(steps_in({"step 1\n", "step 2\n", bar("", 300, 500), "\n", "step 3\n"}),
              ElementsAre(1, 2, 3));
}

TEST(Life, IsNotShownByDrawingTheSameAgain) {
  StepReader reader("");
  const auto lives = [&](const std::string& bytes) {
    return reader.read(bytes, Millis(0)).shows_life;
  };
  EXPECT_TRUE(lives(bar("", 5, 100)));
  EXPECT_FALSE(lives(bar("", 5, 100, ", loss=3")));
  EXPECT_TRUE(lives(bar("Evaluating", 1, 9)));
  EXPECT_TRUE(lives(bar("Evaluating", 2, 9)));
  EXPECT_FALSE(lives(bar("Evaluating", 2, 9) + "\n\n"));
  EXPECT_TRUE(lives("step 7 loss 3\n"));
  EXPECT_FALSE(lives("step 7 loss 3\n"));
  EXPECT_TRUE(lives("."));
}

TEST(StepPattern, TakesThePlaceOfTheUsualFormats) {
  EXPECT_THAT(steps_in({"step 1\n", bar("Training", 2, 9), "\n\x1b[1mupdate\x1b[0m 1", "2",
                        " of 99\n", "update x\n", "round 1,300\n"},
                       R"(update (\w+)|round ([\d,]+))"),
              ElementsAre(12, 1300));
}

TEST(StepPattern, IsChecked) {
  EXPECT_TRUE(check_step_pattern(R"((?i)update (?<n>\d+))"));
  EXPECT_THAT(error_of(check_step_pattern(R"(update \d+)")), HasSubstr("no group for the step"));
  EXPECT_THAT(error_of(check_step_pattern(R"(update (\d+)")),
              HasSubstr("missing closing parenthesis, at character 11"));
}

TEST(StepPattern, GivesUpOnALineThatWouldTakeForEver) {
  EXPECT_THAT(steps_in({std::string(200, 'a') + "! 1\n", "aa2\n"}, R"(^(?:a+)+(\d+))"),
              ElementsAre(2));
}

TEST(Debugger, HoldsFromItsPromptUntilTheNextStep) {
  for (const char* prompt : {
           "> /job/train.py(9)main()\n-> loss.backward()\n(Pdb) ",
           "\x1b[0;32mipdb> \x1b[0m",
           "Type 'up' to get to the frame that called dist.breakpoint(rank=0)\n",
           "Waiting for debugger attach\n",
           "debugpy is listening on port 5678\n",
       }) {
    StepReader reader("");
    reader.read(bar("Training", 1, 9), Millis(0));
    EXPECT_FALSE(reader.is_at_debugger());
    reader.read(prompt, Millis(0));
    EXPECT_TRUE(reader.is_at_debugger()) << prompt;
    reader.read("\na peer's warning\n", Millis(0));
    EXPECT_TRUE(reader.is_at_debugger()) << prompt;
    reader.read(bar("Training", 2, 9), Millis(0));
    EXPECT_FALSE(reader.is_at_debugger()) << prompt;
  }
}

TEST(Flood, IsSampledAndLeavesRoomForTheLastStep) {
  StepReader reader("");
  std::int64_t step = 0;
  std::vector<int> samples_by_second(3);
  for (int now = 0; now < 3000; now += 10) {
    std::string piece;
    while (piece.size() < 16384) piece += fmt::format("step {} loss 3.4 {:200}\n", ++step, "");
    const Reading reading = reader.read(piece, Millis(now));
    EXPECT_TRUE(reading.shows_life);
    EXPECT_EQ(reading.step.value_or(step), step);
    if (reading.step) ++samples_by_second[now / 1000];
  }
  EXPECT_THAT(samples_by_second, testing::Each(testing::AllOf(testing::Gt(5), testing::Lt(40))));
  EXPECT_EQ(reader.read("step 7000000\n", Millis(2990)).step, 7000000);
}

TEST(Flood, NeverMakesAStepOfALinesEnd) {
  StepReader reader("");
  EXPECT_EQ(reader.read(std::string(1 << 20, 'x') + " resuming from", Millis(0)).step,
            std::nullopt);
  EXPECT_EQ(reader.read(" step 40\n", Millis(0)).step, std::nullopt);
  EXPECT_EQ(reader.read("step 41\n", Millis(0)).step, 41);
}

}  // namespace
}  // namespace muster::health
