// Judges one raw frame with a file of `fpad export`, on ONNX Runtime alone. docs/export.md builds and runs it.
// The exit status is 0 for a live finger, 1 for any other verdict and 2 for an error.
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include <onnxruntime_cxx_api.h>

// Make one at the start, and keep it.
class Judge {
public:
    explicit Judge(const std::filesystem::path &exported) {
        environment.DisableTelemetryEvents();
        Ort::SessionOptions options;
        options.SetIntraOpNumThreads(1);  // One frame is too little work to share.
        session = Ort::Session(environment, exported.c_str(), options);
        shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
        shape.at(0) = 1;
    }

    size_t frame_bytes() const { return shape.at(1) * shape.at(2); }

    // Call it once for a touch: trying frames until one passes gives a spoof as many chances.
    bool is_live(std::vector<uint8_t> &frame) {
        if (frame.size() != frame_bytes())
            throw std::runtime_error("A frame must have " + std::to_string(frame_bytes()) + " bytes.");
        auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
        auto pixels = Ort::Value::CreateTensor(memory, frame.data(), frame.size(), shape.data(), shape.size());
        const char *input = "frames", *output = "is_live";
        return session.Run(Ort::RunOptions(), &input, &pixels, 1, &output, 1).at(0).GetTensorData<bool>()[0];
    }

private:
    Ort::Env environment{ORT_LOGGING_LEVEL_ERROR, "fpad"};
    Ort::Session session{nullptr};
    std::vector<int64_t> shape;
};

int main(int argc, char **argv) {
    int status = 2;
    try {
        if (argc != 3) throw std::runtime_error("Usage: verify EXPORT.onnx FRAME.raw");
        Judge judge(argv[1]);
        std::ifstream file(argv[2], std::ios::binary);
        if (!file) throw std::runtime_error(std::string("Can't read ") + argv[2]);
        std::vector<uint8_t> frame(judge.frame_bytes() + 1);  // One more shows a frame that is too long.
        frame.resize(file.read(reinterpret_cast<char *>(frame.data()), frame.size()).gcount());
        status = judge.is_live(frame) ? 0 : 1;
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
    }
    std::cout << (status == 0 ? "accept" : "refuse") << std::endl;
    return status;
}
