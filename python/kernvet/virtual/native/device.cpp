// What PyTorch needs for the `cuda:0` device and Python cannot supply: an allocator, a device
// guard, hooks, and the operators that make storage. The others are in operators.py.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

// Declared here, so that Triton's users need no CUDA toolkit. The stand-in runtime answers.
extern "C" {
int cudaMalloc(void **pointer, size_t size);
int cudaMallocAsync(void **pointer, size_t size, void *stream);
int cudaMallocHost(void **pointer, size_t size);
int cudaFreeAsync(void *pointer, void *stream);
int cudaMemcpyAsync(void *to, const void *from, size_t size, int kind, void *stream);
int cudaStreamSynchronize(void *stream);
int cudaStreamQuery(void *stream);
int cudaStreamIsCapturing(void *stream, int *status);
int cudaStreamCreateWithFlags(void **stream, unsigned flags);
int cudaStreamWaitEvent(void *stream, void *event, unsigned flags);
int cudaThreadExchangeStreamCaptureMode(int *mode);
int cudaEventCreate(void **event);
int cudaEventDestroy(void *event);
int cudaEventRecord(void *event, void *stream);
int cudaEventQuery(void *event);
int cudaEventSynchronize(void *event);
int cudaEventElapsedTime(float *milliseconds, void *start, void *end);
int cudaDeviceSynchronize();
int cudaGetLastError();
const char *cudaGetErrorString(int error);
int kernvetNoteTensor(const void *pointer, int event, void *stream);
int kernvetNoteKeptMemory();
void *kernvetPoolTake(size_t size);
void *kernvetPoolOpen(const void *pointer, size_t size, bool overwrites);
bool kernvetPoolDrop(const void *host);
int kernvetPoolAdopt(void **pointer, const void *host, size_t size);
}

namespace
{

constexpr int OUT_OF_MEMORY = 2;
constexpr int NOT_READY = 600;
constexpr int DEVICE_TO_DEVICE = 3;
constexpr int RELAXED_CAPTURE = 2;
constexpr unsigned NON_BLOCKING = 1;
enum TensorEvent { ALLOCATED, RECORDED, FREED };
const c10::Device DEVICE(c10::kCUDA, 0);
const c10::DispatchKeySet KEYS(c10::DispatchKey::CUDA);

// A stream's id in PyTorch is its handle in the runtime.
thread_local void *current_stream = nullptr;

// As in PyTorch, an error that is raised is not reported again.
void check(int error)
{
    if (error != 0) {
        cudaGetLastError();
    }
    TORCH_CHECK_WITH(OutOfMemoryError, error != OUT_OF_MEMORY, "CUDA out of memory");
    TORCH_CHECK(error == 0, "CUDA error: ", cudaGetErrorString(error));
}

bool is_done(int status)
{
    check(status == NOT_READY ? 0 : status);
    return status == 0;
}

void *handle_of(const c10::Stream &stream)
{
    return reinterpret_cast<void *>(stream.id());
}

bool is_capturing()
{
    int status = 0;
    check(cudaStreamIsCapturing(current_stream, &status));
    return status != 0;
}

void check_device(c10::Device device)
{
    TORCH_CHECK(device.index() <= 0, "CUDA error: invalid device ordinal");
}

// With side streams, no one stream is known to come after a tensor's last use. Waiting for all of
// them would hide races, so memory is then held until the next call's buffers are wrapped. The
// device is told what PyTorch's own allocator would have done meanwhile.
struct Held {
    std::atomic<bool> wanted = false;
    std::mutex lock;
    std::vector<void *> pointers;

    void release()
    {
        std::lock_guard guard(lock);
        if (!pointers.empty()) {
            cudaDeviceSynchronize();
        }
        for (void *pointer : std::exchange(pointers, {})) {
            cudaFreeAsync(pointer, nullptr);
        }
    }
};

Held &held = *new Held;

// What is allocated during a capture belongs to the graph's pool. A replay uses it even if its
// tensor is gone, so it is freed only after the last graph of the pool. Held's lock guards this.
struct Pools {
    struct Pool {
        size_t graphs = 0;
        std::vector<void *> unused;
    };
    std::map<int64_t, Pool> pools;
    std::map<void *, int64_t> owners; // of the tensors that live
    int64_t filling = 0;

    // A capture forbids allocation, unless the thread says that it knows what it does.
    void *allocate(int (*function)(void **, size_t), size_t size)
    {
        void *pointer = nullptr;
        int mode = RELAXED_CAPTURE;
        cudaThreadExchangeStreamCaptureMode(&mode);
        int error = function(&pointer, size);
        cudaThreadExchangeStreamCaptureMode(&mode);
        check(error);
        if (pointer && is_capturing()) {
            std::lock_guard guard(held.lock);
            owners[pointer] = filling;
        }
        return pointer;
    }

    bool keeps(void *pointer)
    {
        auto owner = owners.extract(pointer);
        auto pool = owner ? pools.find(owner.mapped()) : pools.end();
        if (pool != pools.end()) {
            pool->second.unused.push_back(pointer);
        }
        return pool != pools.end();
    }

    void join(int64_t number)
    {
        std::lock_guard guard(held.lock);
        Pool &pool = pools[filling = number];
        pool.graphs++;
        // PyTorch would give these to the new graph too, so that the order of replays matters.
        if (!pool.unused.empty()) {
            kernvetNoteKeptMemory();
        }
    }

    void leave(int64_t number)
    {
        std::lock_guard guard(held.lock);
        Pool &pool = pools[number];
        if (--pool.graphs == 0) {
            held.pointers.insert(held.pointers.end(), pool.unused.begin(), pool.unused.end());
            pools.erase(number);
        }
    }
};

Pools &pools = *new Pools;

// What tensors hold, for torch.cuda.memory_allocated. Held's lock guards this.
struct Usage {
    std::unordered_map<void *, size_t> sizes;
    size_t bytes = 0;
    size_t most = 0;

    void add(void *pointer, size_t size)
    {
        std::lock_guard guard(held.lock);
        most = std::max(most, bytes += sizes[pointer] = size);
    }

    void remove(void *pointer)
    {
        auto entry = sizes.extract(pointer);
        bytes -= entry ? entry.mapped() : 0;
    }
};

Usage &usage = *new Usage;

void set_stream(void *stream)
{
    current_stream = stream;
    held.wanted = held.wanted || stream;
}

// Nothing is cached, so that bounds are exact and fresh memory is poisoned.
struct Allocator final : c10::Allocator {
    // A destructor cannot throw; the device keeps the fault, and fails the next call.
    static void release(void *pointer)
    {
        std::lock_guard guard(held.lock);
        usage.remove(pointer);
        if (pools.keeps(pointer)) {
            return;
        }
        if (held.wanted) {
            kernvetNoteTensor(pointer, FREED, nullptr);
            held.pointers.push_back(pointer);
        } else {
            cudaFreeAsync(pointer, nullptr);
        }
    }

    c10::DataPtr allocate(size_t size) override
    {
        if (is_capturing()) {
            void *pooled = pools.allocate(cudaMalloc, size);
            usage.add(pooled, size);
            return {pooled, pooled, release, DEVICE};
        }
        void *pointer = nullptr;
        check(cudaMallocAsync(&pointer, size, current_stream));
        return own(pointer, size);
    }

    static c10::DataPtr own(void *pointer, size_t size)
    {
        if (held.wanted) {
            check(kernvetNoteTensor(pointer, ALLOCATED, current_stream));
        }
        usage.add(pointer, size);
        return {pointer, pointer, release, DEVICE};
    }

    c10::DeleterFnPtr raw_deleter() const override
    {
        return release;
    }

    void copy_data(void *to, const void *from, size_t size) const override
    {
        check(cudaMemcpyAsync(to, from, size, DEVICE_TO_DEVICE, current_stream));
    }
};

// PyTorch's own keeps freed memory until its copies are done.
struct PinnedAllocator final : c10::Allocator {
    std::mutex lock;
    std::map<const char *, size_t> sizes;

    static PinnedAllocator &instance()
    {
        static PinnedAllocator &only = *new PinnedAllocator;
        return only;
    }

    static void release(void *pointer)
    {
        std::scoped_lock guard(held.lock, instance().lock);
        instance().sizes.erase(static_cast<char *>(pointer));
        if (!pools.keeps(pointer)) {
            held.pointers.push_back(pointer);
        }
    }

    c10::DataPtr allocate(size_t size) override
    {
        void *pointer = pools.allocate(cudaMallocHost, size);
        std::lock_guard guard(lock);
        sizes[static_cast<char *>(pointer)] = size;
        return {pointer, pointer, release, c10::Device(c10::kCPU)};
    }

    void copy_data(void *to, const void *from, size_t size) const override
    {
        default_copy_data(to, from, size);
    }

    bool holds(const char *pointer)
    {
        std::lock_guard guard(lock);
        auto after = sizes.upper_bound(pointer);
        return after != sizes.begin() &&
               pointer < std::prev(after)->first + std::prev(after)->second;
    }
};

// In a session, what an operator allocates on the CPU is taken from the device's pool, so that a
// result can become a device's tensor where it lies: see src/vgpu/memory/pool.h.
struct PoolingAllocator final : c10::Allocator {
    static inline thread_local bool is_in_operator = false;
    static inline c10::Allocator *usual = nullptr;

    static void release(void *pointer)
    {
        if (!kernvetPoolDrop(pointer)) {
            usual->raw_deallocate(pointer);
        }
    }

    // Memory that an allocation has already is known by this deleter.
    static void close(void *pointer)
    {
        kernvetPoolDrop(pointer);
    }

    c10::DataPtr allocate(size_t size) override
    {
        void *pointer = is_in_operator ? kernvetPoolTake(size) : nullptr;
        return pointer ? c10::DataPtr(pointer, pointer, release, c10::Device(c10::kCPU))
                       : usual->allocate(size);
    }

    c10::DeleterFnPtr raw_deleter() const override
    {
        return release;
    }

    void copy_data(void *to, const void *from, size_t size) const override
    {
        default_copy_data(to, from, size);
    }
};

struct Guard final : c10::impl::DeviceGuardImplInterface {
    c10::DeviceType type() const override
    {
        return c10::kCUDA;
    }

    c10::Device exchangeDevice(c10::Device device) const override
    {
        check_device(device);
        return DEVICE;
    }

    c10::Device getDevice() const override
    {
        return DEVICE;
    }

    void setDevice(c10::Device device) const override
    {
        check_device(device);
    }

    void uncheckedSetDevice(c10::Device) const noexcept override
    {
    }

    c10::Stream getStream(c10::Device) const override
    {
        return c10::Stream(c10::Stream::UNSAFE, DEVICE, reinterpret_cast<int64_t>(current_stream));
    }

    c10::Stream getDefaultStream(c10::Device) const override
    {
        return c10::Stream(c10::Stream::DEFAULT, DEVICE);
    }

    c10::Stream exchangeStream(c10::Stream stream) const override
    {
        c10::Stream before = getStream(DEVICE);
        set_stream(handle_of(stream));
        return before;
    }

    // DLPack's consumers ask for this. Older versions have no such function to override.
    void *getStreamNativeHandle(c10::Stream stream) const
    {
        return handle_of(stream);
    }

    c10::DeviceIndex deviceCount() const noexcept override
    {
        return 1;
    }

    void synchronizeStream(const c10::Stream &stream) const override
    {
        check(cudaStreamSynchronize(handle_of(stream)));
    }

    bool queryStream(const c10::Stream &stream) const override
    {
        return is_done(cudaStreamQuery(handle_of(stream)));
    }

    c10::Stream getNewStream(c10::Device, int) const override
    {
        void *handle = nullptr;
        check(cudaStreamCreateWithFlags(&handle, NON_BLOCKING));
        return c10::Stream(c10::Stream::UNSAFE, DEVICE, reinterpret_cast<int64_t>(handle));
    }

    c10::Stream getStreamFromGlobalPool(c10::Device device, bool) const override
    {
        return getNewStream(device, 0);
    }

    void record(void **event, const c10::Stream &stream, c10::DeviceIndex,
                c10::EventFlag) const override
    {
        if (!*event) {
            check(cudaEventCreate(event));
        }
        check(cudaEventRecord(*event, handle_of(stream)));
    }

    void block(void *event, const c10::Stream &stream) const override
    {
        check(event ? cudaStreamWaitEvent(handle_of(stream), event, 0) : 0);
    }

    bool queryEvent(void *event) const override
    {
        return !event || is_done(cudaEventQuery(event));
    }

    void synchronizeEvent(void *event) const override
    {
        check(event ? cudaEventSynchronize(event) : 0);
    }

    double elapsedTime(void *start, void *end, c10::DeviceIndex) const override
    {
        float milliseconds = 0;
        check(cudaEventElapsedTime(&milliseconds, start, end));
        return milliseconds;
    }

    void destroyEvent(void *event, c10::DeviceIndex) const noexcept override
    {
        if (event) {
            cudaEventDestroy(event);
        }
    }

    void synchronizeDevice(c10::DeviceIndex) const override
    {
        check(cudaDeviceSynchronize());
    }
};

// Random numbers are drawn on the host.
struct Hooks final : at::CUDAHooksInterface {
    void init() const override
    {
    }

    bool isBuilt() const override
    {
        return true;
    }

    bool isAvailable() const override
    {
        return true;
    }

    c10::DeviceIndex deviceCount() const override
    {
        return 1;
    }

    c10::DeviceIndex getCurrentDevice() const override
    {
        return 0;
    }

    bool hasPrimaryContext(c10::DeviceIndex) const override
    {
        return true;
    }

    c10::Allocator *getPinnedMemoryAllocator() const override
    {
        return &PinnedAllocator::instance();
    }

    bool isPinnedPtr(const void *pointer) const override
    {
        return PinnedAllocator::instance().holds(static_cast<const char *>(pointer));
    }

    const at::Generator &getDefaultGenerator(c10::DeviceIndex) const override
    {
        return at::detail::getDefaultCPUGenerator();
    }

    at::Generator getNewGenerator(c10::DeviceIndex) const override
    {
        return at::detail::createCPUGenerator();
    }
};

// Importing PyTorch has made the default hooks for good, so ours are built in their place.
void replace_hooks()
{
    static_assert(sizeof(Hooks) == sizeof(at::CUDAHooksInterface));
    new (const_cast<at::CUDAHooksInterface *>(&at::detail::getCUDAHooks())) Hooks;
}

// Never destroyed, since tensors may outlive this library's static objects.
Allocator *const allocator = new Allocator;

at::Tensor empty(c10::IntArrayRef size, std::optional<c10::ScalarType> type,
                 std::optional<c10::Layout>, std::optional<c10::Device> device, std::optional<bool>,
                 std::optional<c10::MemoryFormat> format)
{
    check_device(device.value_or(DEVICE));
    return at::detail::empty_generic(size, allocator, KEYS, c10::dtype_or_default(type), format);
}

at::Tensor empty_strided(c10::IntArrayRef size, c10::IntArrayRef stride,
                         std::optional<c10::ScalarType> type, std::optional<c10::Layout>,
                         std::optional<c10::Device> device, std::optional<bool>)
{
    check_device(device.value_or(DEVICE));
    return at::detail::empty_strided_generic(size, stride, allocator, KEYS,
                                             c10::dtype_or_default(type));
}

void grow(const c10::Storage &storage, size_t size)
{
    TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
    c10::DataPtr larger = allocator->allocate(size);
    allocator->copy_data(larger.get(), storage.data(), storage.nbytes());
    storage.set_data_ptr_noswap(std::move(larger));
    storage.set_nbytes(size);
}

const at::Tensor &resize(const at::Tensor &self, c10::IntArrayRef size,
                         std::optional<c10::MemoryFormat> format)
{
    if (self.sizes() != size) {
        size_t bytes = at::detail::computeStorageNbytesContiguous(size, self.element_size(),
                                                                  self.storage_offset());
        if (bytes > self.storage().nbytes()) {
            grow(self.storage(), bytes);
        }
        self.unsafeGetTensorImpl()->set_sizes_contiguous(size);
    }
    if (format) {
        self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
    }
    return self;
}

void record_stream(at::Tensor &self, c10::Stream stream)
{
    check(kernvetNoteTensor(self.storage().data(), RECORDED, handle_of(stream)));
}

at::Tensor tensor_on(c10::Storage storage, c10::DispatchKeySet keys, c10::IntArrayRef size,
                     c10::IntArrayRef stride, c10::ScalarType type)
{
    at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys,
                                                                 c10::scalarTypeToTypeMeta(type));
    tensor.unsafeGetTensorImpl()->set_sizes_and_strides(size, stride);
    return tensor;
}

at::Tensor wrap(int64_t address, c10::IntArrayRef size, c10::IntArrayRef stride,
                c10::ScalarType type)
{
    held.release();
    c10::Storage storage(c10::Storage::use_byte_size_t(),
                         at::detail::computeStorageNbytes(size, stride, c10::elementSize(type)),
                         c10::DataPtr(reinterpret_cast<void *>(address), DEVICE), allocator, false);
    return tensor_on(std::move(storage), KEYS, size, stride, type);
}

// The very bytes of device memory as a tensor of the CPU's, if they are pooled.
std::optional<at::Tensor> open_pooled(int64_t address, int64_t size, bool overwrites)
{
    void *pointer = kernvetPoolOpen(reinterpret_cast<void *>(address), size, overwrites);
    if (!pointer) {
        return std::nullopt;
    }
    c10::DataPtr bytes(pointer, pointer, PoolingAllocator::close, c10::Device(c10::kCPU));
    c10::Storage storage(c10::Storage::use_byte_size_t(), size, std::move(bytes),
                         c10::GetAllocator(c10::kCPU), true);
    return tensor_on(std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CPU), {size}, {1},
                     c10::kByte);
}

// The other way, for a dense result that has all of its storage, if that was taken from the pool.
std::optional<at::Tensor> adopt_pooled(const at::Tensor &host)
{
    c10::DataPtr &bytes = host.storage().unsafeGetStorageImpl()->mutable_data_ptr();
    size_t size = host.nbytes();
    if (size != host.storage().nbytes() ||
        !bytes.compare_exchange_deleter(PoolingAllocator::release, PoolingAllocator::close)) {
        return std::nullopt;
    }
    void *pointer = nullptr;
    check(kernvetPoolAdopt(&pointer, bytes.get(), size));
    c10::Storage storage(c10::Storage::use_byte_size_t(), size, Allocator::own(pointer, size),
                         allocator, true);
    return tensor_on(std::move(storage), KEYS, host.sizes(), host.strides(), host.scalar_type());
}

} // namespace

extern "C" void *kernvet_current_stream()
{
    return current_stream;
}

extern "C" bool kernvet_is_pinned(const char *pointer)
{
    return PinnedAllocator::instance().holds(pointer);
}

extern "C" void kernvet_set_stream(void *stream)
{
    set_stream(stream);
}

extern "C" void kernvet_join_pool(int64_t number)
{
    pools.join(number);
}

extern "C" void kernvet_leave_pool(int64_t number)
{
    pools.leave(number);
}

extern "C" void kernvet_install_pooling()
{
    PoolingAllocator::usual = c10::GetAllocator(c10::kCPU);
    if (PoolingAllocator::usual->raw_deleter()) {
        c10::SetAllocator(c10::kCPU, new PoolingAllocator, UINT8_MAX);
    }
}

// Returns what it was before.
extern "C" bool kernvet_set_in_operator(bool is_in_operator)
{
    return std::exchange(PoolingAllocator::is_in_operator, is_in_operator);
}

extern "C" void kernvet_release_held()
{
    held.release();
}

extern "C" size_t kernvet_bytes_in_use()
{
    return usage.bytes;
}

extern "C" size_t kernvet_most_bytes()
{
    return usage.most;
}

extern "C" void kernvet_reset_most_bytes()
{
    usage.most = usage.bytes;
}

TORCH_LIBRARY(kernvet, library)
{
    replace_hooks();
    c10::SetAllocator(c10::kCUDA, allocator);
    c10::impl::DeviceGuardImplRegistrar(c10::kCUDA, new Guard);
    library.def("wrap(int address, int[] size, int[] stride, ScalarType type) -> Tensor", wrap);
    library.def("open_pooled(int address, int size, bool overwrites) -> Tensor?", open_pooled);
    library.def("adopt_pooled(Tensor host) -> Tensor?", adopt_pooled);
}

TORCH_LIBRARY_IMPL(aten, CUDA, library)
{
    struct Silence final : c10::WarningHandler { // a CUDA build says that its own are overridden
        void process(const c10::Warning &) override
        {
        }
    } silence;
    c10::WarningUtils::WarningHandlerGuard guard(&silence);
    library.impl("empty.memory_format", empty);
    library.impl("empty_strided", empty_strided);
    library.impl("record_stream", record_stream);
    library.impl("resize_", resize);
}
